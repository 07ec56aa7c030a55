"""Results for people to look at: plots, the HTML report and files."""

from sklearn_odisc.report._comparison_display import ComparisonDisplay
from sklearn_odisc.report._contingency_display import ContingencyDisplay
from sklearn_odisc.report._gallery_display import ClusterGalleryDisplay
from sklearn_odisc.report._oracle_curve_display import OracleCurveDisplay
from sklearn_odisc.report._page import write_report
from sklearn_odisc.report._region_display import RegionDisplay

__all__ = [
    "ClusterGalleryDisplay",
    "ComparisonDisplay",
    "ContingencyDisplay",
    "OracleCurveDisplay",
    "RegionDisplay",
    "write_report",
]
