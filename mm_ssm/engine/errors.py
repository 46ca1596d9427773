"""Errors that the user can mend. Each message names the file and the cause."""


class RunError(Exception):
    """A run cannot start or go on as it was asked for."""

    blames = 'run'  # the command line prints such an error as one message


class ConfigError(RunError):
    """The config, or a flag that changes it, is wrong."""


class CheckpointError(RunError):
    """The checkpoint is unreadable, unsafe or made for another model."""
