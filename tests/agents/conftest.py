import os
import pwd

import pytest

from tests.agents.harness import Engine
from tests.support import require


@pytest.fixture
def idle_engine(scratch):
    """The engine's stand-in, before its agent is started."""
    engine = Engine(scratch / "the agent")
    yield engine
    if engine.process:
        try:
            engine.close()
        finally:
            engine.crash()


@pytest.fixture
def engine(idle_engine):
    idle_engine.start()
    return idle_engine


@pytest.fixture
def stranger():
    """Another user, whose home exists."""
    require(os.geteuid() == 0, "needs root")
    return pwd.getpwnam("daemon")
