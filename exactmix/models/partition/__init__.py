"""ln Z, the marginals of the units, and the likelihood of data."""

from exactmix.models.partition.likelihood import mean_log_likelihood
from exactmix.models.partition.totals import log_partition, unit_marginals

__all__ = ["log_partition", "mean_log_likelihood", "unit_marginals"]
