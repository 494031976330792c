import pytest


@pytest.fixture(autouse=True)
def config_folder(tmp_path, monkeypatch):
    """Keeps the console's preferences away from the real ones."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("NO_COLOR", raising=False)
    (tmp_path / "pbstui").mkdir()
    return tmp_path / "pbstui"
