"""Pictures. The only importer of matplotlib, itself imported only when a picture is asked for."""
