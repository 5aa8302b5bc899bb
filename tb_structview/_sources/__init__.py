"""Finds graphs in files and logdirs, and reads them into payloads."""
