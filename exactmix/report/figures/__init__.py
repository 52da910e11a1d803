"""Pictures. Floats appear here only to place certified values on a page."""
