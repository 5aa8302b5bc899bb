"""Turns a payload into the one op graph. Protobuf and framework habits stop here."""
