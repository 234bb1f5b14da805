"""Time `cellsift view` and report.html in headless Chromium, and print a Markdown table.

    python benchmarks/view.py RUN_DIR [RUN_DIR ...]

Make the runs with `cellsift run auto` on the simulator's atlases. Each is opened twice, and the second
time counts, so that compiled code is on disk. An action is timed in the page, from the event to the
frame that shows its result. Nothing is written to or beside the runs.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

PATIENCE_MS = 200_000
REPEATS = 5

TIMED = """async ([act, selector, patience]) => {
    const start = performance.now();
    act();
    do {
        await new Promise(requestAnimationFrame);
        if (performance.now() - start > patience) throw new Error(`${selector} did not appear`);
    } while (!document.querySelector(selector));
    await new Promise((resume) => setTimeout(resume));
    return (performance.now() - start) / 1000;
}"""


def timed(page, action, selector):
    """Seconds from the script `action` until the frame in which `selector` is found has been drawn."""
    script = f"(selector) => ({TIMED})([() => {{ {action} }}, selector, {PATIENCE_MS}])"
    return page.evaluate(script, selector)


def click(selector):
    return f"document.querySelector({json.dumps(selector)}).click();"


def gene_seconds(page, gene):
    page.get_by_role("combobox", name="Gene").fill(gene)
    enter = 'document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));'
    return timed(page, enter, f"canvas[aria-label^={json.dumps(gene + ',')}]")


def cut_seconds(page, level):
    pressed = f'.cut [data-key="{level}"]'
    return timed(page, click(pressed), f'{pressed}[aria-pressed="true"]')


def comparison_seconds(page, rows, label):
    """`rows` are the clusters to select, by their numbers."""
    page.locator('[data-key="Details"]').click()
    for number in rows:
        page.locator(f".row:has(b:text-is('{number}')) .tick").click()
    return timed(page, click(f'.panel [data-key="{label}"]'), '[aria-label="Volcano plot"]')


def exploring(page, genes):
    levels = page.locator(".cut .segments button").all_inner_texts()
    own = page.locator('.cut [aria-pressed="true"]').inner_text()
    cuts = [cut_seconds(page, level) for level in [*levels * 2, own]]
    return {
        "a new cut, slowest": max(cuts),
        "a new gene, median": statistics.median(gene_seconds(page, gene) for gene in genes),
    }


def opened(browser, address):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector("canvas[aria-label]")
    return page, time.perf_counter() - start


def served(browser, run, record, genes):
    command = [sys.executable, "-m", "cellsift", "view", run, "--no-browser", "--input"]
    start = time.perf_counter()
    server = subprocess.Popen(
        [*command, *record["input"]["paths"]], stdout=subprocess.PIPE, text=True
    )
    try:
        page, seconds = opened(browser, server.stdout.readline().split()[-1])
        figures = {"first picture, from the command": time.perf_counter() - start}
        figures["first picture, from the address"] = seconds
        page.wait_for_selector("body[data-genes]")
        figures["genes ready, from the command"] = time.perf_counter() - start
        figures |= exploring(page, genes)
        figures["the two largest clusters compared"] = comparison_seconds(
            page, [0, 1], "Compare them"
        )
        figures["the largest against all other cells"] = comparison_seconds(page, [0], "Compare")
        heap = page.evaluate("performance.memory.totalJSHeapSize")
        page.close()
    finally:
        server.send_signal(signal.SIGINT)
        *_, usage = os.wait4(server.pid, 0)
    return figures | {"server's peak, GB": usage.ru_maxrss / 1e6, "page's heap, GB": heap / 1e9}


def packed(browser, run, record, genes):
    seconds = {step["step"]: step["seconds"] for step in record["steps"]}
    page, first = opened(browser, (run / "report.html").resolve().as_uri())
    figures = {"first picture": first} | exploring(page, genes)
    page.close()
    figures |= {"MB": (run / "report.html").stat().st_size / 1e6}
    figures |= {f"the step {step}": seconds[step] for step in ("embed", "write")}
    return {f"report.html: {name}": figure for name, figure in figures.items()}


def measured(browser, run):
    record = json.loads((run / "run.json").read_text())
    genes = pd.read_csv(run / "markers.tsv", sep="\t").query("rank == 1")["gene"].unique()[:REPEATS]
    served(browser, run, record, genes)
    figures = served(browser, run, record, genes)
    if (run / "report.html").exists():
        figures |= packed(browser, run, record, genes)
    return f"{record['input']['cells']:,} cells", figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR")
    runs = parser.parse_args().runs
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        table = pd.DataFrame(dict(measured(browser, run) for run in runs))
    print("| seconds, unless stated |", " | ".join(table.columns), "|")
    print("|---" * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(
            f"| {name} |", " | ".join("" if pd.isna(each) else f"{each:.2f}" for each in row), "|"
        )


if __name__ == "__main__":
    main()
