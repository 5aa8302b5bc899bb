"""Draws two graphs side by side, with what a comparison found."""
