"""The exceptions of the `pbs` module."""


class _HookError(Exception):
    def __init_subclass__(cls) -> None:
        cls.__module__ = "pbs"  # as a traceback should name it


class BadAttributeValueError(_HookError, ValueError):
    """The attribute cannot take this value, or is read-only here."""


class BadAttributeValueTypeError(_HookError, TypeError):
    """The attribute cannot take a value of this type."""


class BadResourceValueError(_HookError, ValueError):
    """The resource cannot take this value, or is read-only here."""


class BadResourceValueTypeError(_HookError, TypeError):
    """The resource cannot take a value of this type."""


class UnsetAttributeNameError(_HookError, AttributeError):
    """There is no such attribute."""


class UnsetResourceNameError(_HookError, AttributeError):
    """There is no such resource."""


class EventIncompatibleError(_HookError, AttributeError):
    """This kind of event has no such part."""
