"""The layout of fsldep's W&B dashboard."""

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from fsldep.errors import FsldepError
from fsldep.evaluation.curves import HEADLINE, HEADLINE_SCORES
from fsldep.evaluation.suite import DEV

_STEP = "trainer/global_step"
_PLOTS = ["report/crw", "report/dn_ranks", "report/heldout", "report/beside_paper"]
_TABLES = ["predictions/dn", "predictions/heldout", "predictions/crw", "neighbours"]


def make_dashboard(entity: str, project: str) -> workspaces.Workspace:
    """Lay out the dashboard. This needs no connection."""
    of_methods = {k: title for k, title in HEADLINE_SCORES.items() if "similarity/" not in k}
    of_space = {key: title for key, title in HEADLINE_SCORES.items() if key not in of_methods}
    controls = {"crw/shuffled/4": "Other words' sentences", "crw/margin/4": "Margin"}
    training = {
        "train/loss": "Loss",
        "train/triples_per_second": "Triples a second",
        "fit/[^/]+/loss": "Loss of learned methods",
    }
    sections = {
        "Development scores": _plot_curves(f"{HEADLINE}{DEV}[^/]+/", of_methods),
        "Test scores": [
            *_plot_curves(f"{HEADLINE}[^/]+/", of_methods),
            *_plot_curves(HEADLINE, of_space),
        ],
        "CRW's controls on the development split, with 4 sentences": [
            *_plot_curves(DEV, {"constant_crw": "One vector for all words"}),
            *_plot_curves(f"{DEV}[^/]+/", controls),
        ],
        "Training": _plot_curves("", training, axis=_STEP),
        "Predictions": [panels.WeavePanelSummaryTable(table_name=name) for name in _TABLES],
        "Report": [panels.MediaBrowser(media_keys=[key]) for key in _PLOTS],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name="fsldep",
        sections=[
            workspaces.Section(name=name, panels=own, is_open=True)
            for name, own in sections.items()
        ],
    )


def _plot_curves(prefix: str, titles: dict[str, str], axis: str = "epoch") -> list:
    """Make a chart for each key in `titles`. A pattern finds its curves, whatever the methods."""
    return [
        panels.LinePlot(title=title, x=axis, metric_regex=f"^{prefix}{key}$")
        for key, title in titles.items()
    ]


def save_dashboard(project: str, entity: str | None) -> str:
    """Add the dashboard to a W&B project as a saved view, and return its address."""
    try:
        return make_dashboard(entity or wandb.Api().default_entity or "", project).save().url
    except Exception as error:  # W&B's client and its service raise many kinds
        cause = str(error).partition("\n")[0]
        raise FsldepError(
            f"W&B did not take the dashboard ({cause}). Run `wandb login`, and check that the "
            "project has a run already."
        ) from error
