"""Records as pages: the verification report, and the page about one model."""

from exactmix.report.folder import check_directory, write_report

__all__ = ["check_directory", "write_report"]
