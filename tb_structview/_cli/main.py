"""The entry point, which turns every outcome into an exit status.

Its imports are inside its functions, so that Ctrl-C during them is caught too.
"""

import os
import sys
from typing import NoReturn

_INTERRUPTED = 130
_DEBUG_VARIABLE = "TB_STRUCTVIEW_DEBUG"


def main() -> NoReturn:
    try:
        from tb_structview._cli import terminal

        terminal.tolerate_any_encoding()
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def run(arguments: list[str]) -> int:
    import click

    from tb_structview._cli import terminal
    from tb_structview._cli.commands import BAD_INPUT, cli
    from tb_structview._errors import GraphError

    try:
        return cli.main(arguments, prog_name="tb-structview", standalone_mode=False) or 0
    except click.UsageError as error:
        terminal.show_usage_error(error)
    except click.Abort:
        return _INTERRUPTED
    except (GraphError, click.ClickException) as error:
        terminal.show_error(str(error))
    except OSError as error:
        terminal.show_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        terminal.show_error("there is not enough memory for this graph")
    except Exception as error:
        # Python's own status for a crash is 1, which a script would read as "different".
        if os.environ.get(_DEBUG_VARIABLE):
            sys.excepthook(type(error), error, error.__traceback__)
        terminal.show_error(
            f"a fault in tb-structview: {error!r}. Set {_DEBUG_VARIABLE}=1 to see where."
        )
    return BAD_INPUT
