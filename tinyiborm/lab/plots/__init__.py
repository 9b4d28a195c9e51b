"""Pictures. Only this package imports matplotlib, and only when a picture is drawn."""
