"""The entry point. An error while importing this module would stop TensorBoard, so it is tiny."""

from argparse import ArgumentParser
from typing import Any

from tensorboard.plugins.base_plugin import TBLoader


class StructureLoader(TBLoader):  # type: ignore[misc]
    def define_flags(self, parser: ArgumentParser) -> None:
        parser.add_argument_group("structview plugin").add_argument(
            "--structview_source",
            action="append",
            metavar="SOURCE",
            help="A folder, graph file or graph id for the Structure tab to show in place of the "
            "logdir. May be repeated.",
        )

    def load(self, context: Any) -> Any:
        # TensorBoard logs an error raised here and carries on without the tab.
        from tb_structview._plugin.plugin import StructurePlugin

        return StructurePlugin(context)
