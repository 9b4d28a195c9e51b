"""The only importer of click: parse, call the library, print."""
