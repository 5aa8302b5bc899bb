"""The `tb-structview` command."""
