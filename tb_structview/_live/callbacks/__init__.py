"""The callbacks that `tb_structview.callbacks` exports, one file for each framework."""
