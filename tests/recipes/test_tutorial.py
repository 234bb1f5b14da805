import re
import shlex

from support import ROOT, labelled, write_triplet


def test_the_tutorial_runs_and_finds_interferon(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = labelled("kang_ifnb")[::3]
    for name, condition in {"control": "CTRL", "treated": "STIM"}.items():
        write_triplet(adata[adata.obs["batch"] == condition], tmp_path / name)
    text, names = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            cli(*shlex.split(code)[1:])
    genes = names["genes"]
    assert "ISG15" in set(genes[genes["cluster"] == 0].head(20)["gene"])
    assert (tmp_path / "out/report.html").exists()
    assert (tmp_path / "dots.pdf").exists()
