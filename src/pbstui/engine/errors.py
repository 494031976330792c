"""What can keep the engine from starting."""


class StartError(Exception):
    """Its text tells the person who started the engine the cause, and the fix if there is one."""


class AlreadyRunningError(StartError):
    pass
