"""Measures of quality as pure functions on arrays. They need NumPy and nothing else."""

from .causes import cause_chance, cause_metrics
from .chance import chance_levels
from .checks import NotScorableError
from .detection import all_metrics, auc_pr, auc_roc, label_metrics, vus_pr, vus_pr_chance, vus_roc
from .explanation import ndcg, ndcg_chance
from .proximity import pate
from .registry import METRIC_KEYS, Metric, list_metrics
from .thresholds import THRESHOLD_RULES, find_threshold, oracle_metrics

__all__ = [
    "METRIC_KEYS",
    "THRESHOLD_RULES",
    "Metric",
    "NotScorableError",
    "all_metrics",
    "auc_pr",
    "auc_roc",
    "cause_chance",
    "cause_metrics",
    "chance_levels",
    "find_threshold",
    "label_metrics",
    "list_metrics",
    "ndcg",
    "ndcg_chance",
    "oracle_metrics",
    "pate",
    "vus_pr",
    "vus_pr_chance",
    "vus_roc",
]
