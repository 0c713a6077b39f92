"""The exceptions that dftcal raises. Each message gives the cause and the next step."""

from enum import Enum, auto


class Reason(Enum):
    """Why an input gets no result. Code acts on this, and never on a message."""

    BAD_INPUT = auto()
    BAD_STRUCTURE = auto()
    NOT_SMILES = auto()
    BAD_JOB = auto()
    MISSING_VALUE = auto()
    NO_FREQUENCIES = auto()
    NO_REFERENCE = auto()
    NOT_NEEDED = auto()
    NO_CORRECTION = auto()
    UNKNOWN_LEVEL = auto()
    CONFLICT = auto()


class DftcalError(Exception):
    """Base of every error that bad input can cause."""

    reason = Reason.BAD_INPUT

    def set_reason(self, reason: Reason) -> "DftcalError":
        """Return the error, with a more specific `reason` than that of its class."""
        self.reason = reason
        return self


class InputError(DftcalError, ValueError):
    """A file, table or option cannot be used."""


class StructureError(DftcalError):
    """A molecule is malformed, contradicts its charge or spin, or is past a limit."""

    reason = Reason.BAD_STRUCTURE


class ModelError(DftcalError):
    """A correction cannot be found, loaded, fitted or applied."""

    reason = Reason.NO_CORRECTION


class EngineError(DftcalError):
    """A calculation cannot be run."""

    reason = Reason.BAD_JOB


class NoResultError(EngineError):
    """A calculation ran but did not reach what was asked for, and would not if it ran again."""
