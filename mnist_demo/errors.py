"""The exception type for errors that a user can correct, and its formatting."""


class UserError(Exception):
    """An error whose message is one sentence that names the cause and is safe to display."""


def format_error(error: UserError | OSError) -> str:
    """Return the message to display for `error`, omitting server paths, as students may see it."""
    if isinstance(error, OSError):
        return f"A file could not be read or written: {error.strerror or error}."
    return str(error)
