"""Records as pages: the verification report, and the page about one model."""

from exactmix.report.analysis import analysis_page
from exactmix.report.folder import check_directory, write_report

__all__ = ["analysis_page", "check_directory", "write_report"]
