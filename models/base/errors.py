"""The error that users can fix."""


class InputError(Exception):
    """A bad option, config, model or recording. The message names it and the fix; commands exit 2."""
