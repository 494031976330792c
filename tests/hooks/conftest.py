import pytest

from pbstui.hooks.runner import HookRunner


@pytest.fixture
async def runner(tmp_path):
    runner = HookRunner(str(tmp_path), workers=2)
    yield runner
    await runner.close()
