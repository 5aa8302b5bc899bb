"""From a file's bytes to records, protobuf messages and JSON. Nothing here knows about runs."""
