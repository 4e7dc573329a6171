"""Saying which phase a long run is in. The command line shows these records."""

import logging

PHASES = logging.getLogger("autosched.phases")


def phase(what: str, *arguments: object) -> None:
    """Announce the phase that starts now, as `logging` formats it."""
    PHASES.info(what, *arguments)
