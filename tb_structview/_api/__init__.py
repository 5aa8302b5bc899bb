"""The public calls and objects, which `tb_structview` exports."""
