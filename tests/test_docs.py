import re
import shlex
import shutil
from pathlib import Path

import pytest
from samples import claims_data, roles_data, table_data

ROOT = Path(__file__).parents[1]
PAGES = [path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
BLOCK = re.compile(r"```(sh|python|toml)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search((ROOT / page).read_text(encoding="utf-8"))])
def test_the_examples_in_the_docs_run(meme, tmp_path, monkeypatch, page):
    """Every `sh` and `python` block, in order. Blocks marked `console` need a GPU or data that cannot be shipped."""
    from meme.features import FEATURES
    from meme.heads import HEADS

    roles_data(tmp_path / "hvv"), table_data(tmp_path / "my-data"), claims_data(tmp_path / "factify")
    shutil.copytree("hvv/images", "memes", ignore=lambda _, names: [name for name in names if name != "1.png"])
    for registry in (HEADS, FEATURES):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    blocks, names = BLOCK.findall((ROOT / page).read_text(encoding="utf-8")), {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("meme.toml").write_text(code)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                finished = meme.run(*arguments)
                assert program == "meme" and finished.status == 0, f"{line}\n{finished.err}"
