"""`fhdgpu compile`."""

from .terminal import print_message


def compile() -> None:
    """Compile all CPU loops now, and not on first use.

    Run this when building a container. It takes under a minute. The code is for this processor, unless
    NUMBA_CPU_NAME and NUMBA_CPU_FEATURES name another.
    """
    from . import rehearsal

    for step in rehearsal.describe, rehearsal.search, rehearsal.relate, rehearsal.detect:
        step()
    print_message("All loops are compiled.")
