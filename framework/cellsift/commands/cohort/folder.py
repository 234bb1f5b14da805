"""The folder of an analysis."""

import json
from contextlib import AbstractContextManager
from typing import Any

import yaml

from cellsift.commands.cohort.execute import Analysis
from cellsift.commands.cohort.report import report_files
from cellsift.core.files import RECIPE, Files
from cellsift.io.folder import Folder, FolderName, claimed_if
from cellsift.io.tsv import tsv_bytes
from cellsift.recipes.recipe import Recipe

FORMAT_VERSION = 1

_RECORD = "analysis.json"
_REPORT = "report.html"


def claimed_for_analysis(
    output: FolderName | None, overwrite: bool, recipe: Recipe, inputs: list[Any], runs: list[Any]
) -> AbstractContextManager[Folder | None]:
    return claimed_if(
        output,
        "analysis",
        overwrite=overwrite,
        expect=[_REPORT, RECIPE, _RECORD],
        protect=[*inputs, recipe.files()],
        made_from=runs,
    )


def analysis_files(analysis: Analysis) -> Files:
    """The record marks a whole analysis, so it comes last."""
    files = {
        f"{step}/{name}.tsv": tsv_bytes(table)
        for step, findings in analysis.items()
        for name, table in findings.tables.items()
    }
    files |= report_files(analysis, _REPORT)
    files[RECIPE] = yaml.safe_dump(analysis.recipe, sort_keys=False, allow_unicode=True).encode()
    record = {"format_version": FORMAT_VERSION, **analysis.record, "analysis_files": sorted(files)}
    return files | {_RECORD: json.dumps(record, indent=1).encode()}
