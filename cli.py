"""The `meme` command. Each subcommand parses, calls one function and prints; imports wait so that help is instant."""

import io
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .support.errors import MemeError
from .support.options import with_shared_options

app = typer.Typer(
    help="Encode memes once, then train, compare and ensemble classifiers in seconds. Start with `meme demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
cache_app = typer.Typer(
    help="Inspect, check, merge, export or prune the cache.", no_args_is_help=True, rich_markup_mode=None
)

Result = tuple[dict[str, Any], str]
Data = Annotated[Path, Argument(help="A table, a data set's folder, or a folder of such folders.")]
Runs = Annotated[list[Path], Argument(help="Runs, or folders of runs.")]
Model = Annotated[Path, Argument(help="A run, or the folder that `meme run` wrote.")]
RunsOut = Annotated[Path, Option(help="The folder to which runs are added.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str | None, Option(help="fp32, fp16, bf16 or int8. By default fp32, or fp16 on CUDA.")]
AllowMissing = Annotated[bool, Option("--allow-missing-images", help="Mask missing or unreadable images and go on.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out holds.")]
Split = Annotated[str | None, Option(help="train, val or test.")]
Seeds = Annotated[int, Option(help="Runs of each configuration.")]
FirstSeed = Annotated[int, Option("--seed", help="The first seed.")]
View = Annotated[str | None, Option(help="Learn coarser labels: `text` makes claims three-way.")]
Epochs = Annotated[int | None, Option(help="Epochs; for xgboost, the most rounds.")]
EpochSize = Annotated[int | None, Option(help="Examples drawn for an epoch.")]
BatchSize = Annotated[int | None, Option(help="Examples in a batch.")]
Patience = Annotated[int | None, Option(help="Stop after this many epochs without a better validation score.")]
Hidden = Annotated[int | None, Option(help="Width of the head's hidden layer.")]
LearningRate = Annotated[float | None, Option(help="The peak rate, which falls linearly.")]
WeightDecay = Annotated[float | None, Option(help="AdamW's weight decay.")]
Smoothing = Annotated[float | None, Option(help="Label smoothing, from 0 to below 1.")]
ClassWeights = Annotated[bool | None, Option("--class-weights", help="Weight the loss by inverse class frequency.")]
Encoders = Annotated[list[str] | None, Option("--encoder", help="An encoder's name or fingerprint. Repeatable.")]
_SAMPLERS = "micro, macro, in-between, interpolate, short-cycle, long-cycle or super-macro."


@app.command()
@with_shared_options
def demo(
    overrides: Any,
    cache: Any,
    out: Annotated[Path, Option(help="Where it works.")] = Path("meme-demo"),
    device: Device = "auto",
) -> Result:
    """Run the whole pipeline on synthetic memes that it draws itself."""
    from .report.text import demo_text
    from .workflow.demo import demo

    result = demo(out, overrides=overrides, cache=cache, device=device)
    grid = "--sampler micro --sampler macro --seeds 3" + (f" --cache {shlex.quote(str(cache))}" if cache else "")
    command = f"{shlex.join([_own_name(), 'train-head', result['data'], '--out', str(out / 'samplers')])} {grid}"
    return result, f"{demo_text(result)}\nNext, compare two samplers on the cached vectors:\n  {command}"


@app.command()
@with_shared_options
def run(
    options: Any,
    overrides: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path, Option(help="A folder for model/, runs/ and report.html.")],
    preset: Annotated[str, Option(help="quick, best or paper.")] = "quick",
    device: Device = "auto",
    precision: Precision = None,
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Featurize, train, ensemble and report in one go. Resumes if interrupted."""
    arguments = dict(locals())
    from .report.text import run_text
    from .workflow.run import run

    result = run(**arguments)
    return result, run_text(result)


@app.command()
@with_shared_options
def featurize(
    options: Any,
    cache: Any,
    data: Data,
    encoders: Annotated[
        list[str] | None,
        Option(
            "--encoder",
            help="NAME[:CHECKPOINT], repeatable: clip (the default), text, resnet50, vgg, efficientnet, frcnn, detr, "
            "visualbert, clip-image, passages, nli or prompt.",
        ),
    ] = None,
    tokens: Annotated[bool, Option("--tokens", help="Also keep tokens, grids and regions.")] = False,
    device: Device = "auto",
    precision: Precision = None,
    preprocess: Annotated[
        str, Option(help="whole crops and cuts nothing; library does as the model's own code.")
    ] = "whole",
    engine: Annotated[str, Option(help="local or ray.")] = "local",
    ray_address: Annotated[str | None, Option(help="A Ray cluster. By default a local one is started.")] = None,
    workers: Annotated[int | None, Option(help="Ray workers.")] = None,
    allow_missing_images: AllowMissing = False,
) -> Result:
    """Encode each distinct image and text once into the cache."""
    arguments = dict(locals())
    from .featurize import featurize

    result = featurize(**arguments)
    return (
        result,
        f"Encoded {result['encoded']:,} new inputs in {result['seconds']:.1f} s. The cache is {result['cache']}.",
    )


@app.command("train-head")
@with_shared_options
def train_head(
    options: Any,
    cache: Any,
    data: Data,
    out: RunsOut,
    heads: Annotated[
        list[str] | None,
        Option(
            "--head", help="mlp (the default), attention, linear, kernel, xgboost, tree, matchpyramid or multimodal."
        ),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(
            help="Encoders joined by +, with any of entities, caption, signals, memory, words, lengths, domains, "
            "cosine=ENCODER and neighbours=ENCODER."
        ),
    ] = None,
    samplers: Annotated[list[str] | None, Option("--sampler", help=_SAMPLERS)] = None,
    seeds: Seeds = 1,
    first_seed: FirstSeed = 0,
    folds: Annotated[int | None, Option(help="Also store out-of-fold probabilities from grouped folds.")] = None,
    view: View = None,
    stack: Annotated[Path | None, Option("--stack", "--entailment", help="A run whose answers are a feature.")] = None,
    hidden: Hidden = None,
    epochs: Epochs = None,
    epoch_size: EpochSize = None,
    batch_size: BatchSize = None,
    patience: Patience = None,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = None,
    dropout: Annotated[float | None, Option(help="Dropout, from 0 to below 1.")] = None,
    label_smoothing: Smoothing = None,
    class_weights: ClassWeights = None,
    reduce: Annotated[int | None, Option(help="Principal components kept of each vector; 0 keeps it whole.")] = None,
    depth: Annotated[int | None, Option(help="Depth of trees.")] = None,
    word_vectors: Annotated[str | None, Option(help="A GloVe text file, or a model whose embeddings to use.")] = None,
    precision: Annotated[str | None, Option(help="Which cached vectors, if there are several precisions.")] = None,
    preprocess: Annotated[str | None, Option(help="Which cached vectors: whole or library.")] = None,
) -> Result:
    """Train heads on cached features. Repeated --head, --features and --sampler form a grid."""
    arguments = dict(locals())
    from .heads import train_head
    from .report.text import trained

    return trained(train_head(**arguments))


@app.command()
@with_shared_options
def finetune(
    options: Any,
    cache: Any,
    family: Annotated[str, Argument(help="ofa, bigbird, visualbert or text.")],
    data: Data,
    out: RunsOut,
    model: Annotated[str | None, Option(help="A hub name or a folder.")] = None,
    mode: Annotated[
        str | None, Option(help="ofa: head, seq2seq. visualbert: mlp, attention. text: joint, pair.")
    ] = None,
    features: Annotated[str | None, Option(help="Cached image encoders for visualbert or text, joined by +.")] = None,
    sampler: Annotated[str | None, Option(help=_SAMPLERS)] = None,
    seeds: Seeds = 1,
    first_seed: FirstSeed = 0,
    view: View = None,
    epochs: Epochs = None,
    epoch_size: EpochSize = None,
    batch_size: BatchSize = None,
    accumulate: Annotated[int | None, Option(help="Batches in each optimiser step.")] = None,
    patience: Patience = None,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = None,
    label_smoothing: Smoothing = None,
    class_weights: ClassWeights = None,
    freeze: Annotated[int | None, Option(help="Hold the embeddings and this many lower layers fixed.")] = None,
    gradient_checkpointing: Annotated[
        bool | None, Option("--gradient-checkpointing", help="Trade time for memory.")
    ] = None,
    max_length: Annotated[int | None, Option(help="The most tokens read of an example.")] = None,
    image_size: Annotated[int | None, Option(help="OFA's image side.")] = None,
    hidden: Hidden = None,
    device: Device = "auto",
    precision: Annotated[str | None, Option(help="fp32, bf16 or fp16. By default, mixed precision on CUDA.")] = None,
    allow_missing_images: AllowMissing = False,
) -> Result:
    """Train a whole network into an ordinary run. Resumes if interrupted."""
    arguments = dict(locals())
    from .finetune import finetune
    from .report.text import trained

    return trained(finetune(**arguments))


@app.command()
@with_shared_options
def ensemble(
    runs: Runs,
    out: Annotated[Path, Option(help="The model's folder.")],
    method: Annotated[str, Option(help="mean, median, xgboost, geometric or greedy.")] = "mean",
    cutoff: Annotated[float, Option(help="Drop runs under this share of the best score.")] = 0.8,
    tune: Annotated[bool, Option(help="Calibrate, and fit a decision rule to the metric.")] = True,
    overwrite: Overwrite = False,
) -> Result:
    """Combine runs into one model, with a cross-fitted score."""
    arguments = dict(locals())
    from .ensemble import ensemble
    from .report.text import ensembled

    return ensembled(ensemble(**arguments))


@app.command()
@with_shared_options
def evaluate(
    options: Any,
    cache: Any,
    model: Model,
    data: Data,
    split: Split = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
) -> Result:
    """Score a model on labelled data."""
    arguments = dict(locals())
    from .inference import evaluate
    from .report.text import score_text

    result = evaluate(**arguments)
    return result, score_text(result["model"], result["split"], result)


@app.command()
@with_shared_options
def predict(
    options: Any,
    cache: Any,
    model: Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="A data set, a folder of images or one image.")],
    out: Annotated[Path, Option(help="A .jsonl, .csv, .zip or .html file.")],
    split: Split = None,
    entities: Annotated[
        list[str] | None, Option("--entity", help="Also ask about this name in each bare image.")
    ] = None,
    ner: Annotated[str | None, Option(help="Another checkpoint for finding entities.")] = None,
    unsure_below: Annotated[float, Option(help="Answer `unsure` under this probability.")] = 0.0,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Label new data, encoding what the cache lacks."""
    arguments = dict(locals())
    from .inference import predict

    result = predict(**arguments)
    counts = ", ".join(f"{count:,} {label}" for label, count in result["answers"].items())
    where = f" ({', '.join(result['splits'])} split)" if len(result["splits"]) == 1 else ""
    return (
        result,
        f"Wrote {result['examples']:,} answers for {result['items']:,} items{where} to {out}: {counts or 'none'}.",
    )


@app.command()
@with_shared_options
def report(
    cache: Any,
    runs: Runs,
    out: Annotated[Path | None, Option(help="A .html, .md, .csv, .tex or .txt file.")] = None,
    plots: Annotated[Path | None, Option(help="A folder for the plots as PNG files.")] = None,
    data: Annotated[Path | None, Option(help="Where the runs' data is, if it has moved.")] = None,
    overwrite: Overwrite = False,
) -> Result:
    """Compare runs: tables, significance, intervals and plots."""
    arguments = dict(locals())
    from .report import report
    from .report.text import report_text

    rows = report(**arguments)
    return {"comparison": rows, "out": out}, report_text(rows)


@app.command()
@with_shared_options
def audit(
    options: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path | None, Option(help="A .html, .json, .md, .csv, .tex or .txt file.")] = None,
    image_encoder: Annotated[str, Option(help="For the image probes; an empty name skips them.")] = "resnet50",
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> Result:
    """Check class balance, duplicates across splits and shortcuts."""
    arguments = dict(locals())
    from .report.tables import as_text
    from .workflow.audit import audit

    tables = audit(**arguments)
    return {"tables": list(map(vars, tables))}, "\n".join(f"{table.title}\n{as_text(table)}" for table in tables)


@app.command("fetch-images")
@with_shared_options
def fetch_images(
    data: Data,
    workers: Annotated[int, Option(help="Downloads at once.")] = 16,
    timeout: Annotated[float, Option(help="Seconds allowed for each image.")] = 30,
    max_megabytes: Annotated[float, Option(help="The largest image.")] = 20,
    allow_private_addresses: Annotated[
        bool, Option("--allow-private-addresses", help="For a server of your own.")
    ] = False,
) -> Result:
    """Download the images that a table gives as URLs. Resumes if interrupted."""
    arguments = dict(locals())
    from .workflow.fetch import fetch_images

    result = fetch_images(**arguments)
    failed = f" {len(result['failures']):,} failed; {result['list']} says why." if result["failures"] else ""
    return result | {
        "ok": not failed
    }, f"Fetched {result['fetched']:,} images; {result['present']:,} were already there.{failed}"


app.add_typer(cache_app, name="cache")


@cache_app.command("list")
@with_shared_options
def cache_list(cache: Any) -> Result:
    """Show what the cache holds."""
    from .cache import list_cache
    from .report.text import cache_text

    result = list_cache(cache)
    return result, cache_text(result)


@cache_app.command("verify")
@with_shared_options
def cache_verify(
    cache: Any, repair: Annotated[bool, Option("--repair", help="Keep what is sound of damaged shards.")] = False
) -> Result:
    """Check every byte of every shard."""
    from .cache import verify_cache

    result = verify_cache(cache, repair)
    advice = [] if result["ok"] else ["Run `meme featurize` again, or `meme cache verify --repair`."]
    return result, "\n".join(
        [f"{result['sound']} sound shards.", *(f"Damaged: {path}" for path in result["damaged"]), *advice]
    )


@cache_app.command("merge")
@with_shared_options
def cache_merge(cache: Any, sources: Annotated[list[Path], Argument(help="Caches to copy into --cache.")]) -> Result:
    """Add other caches to this one."""
    from .cache import merge_caches

    result = merge_caches(sources, cache)
    return result, f"Copied {result['copied']} shards into {result['cache']}."


@cache_app.command("export")
@with_shared_options
def cache_export(
    options: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path, Option(help="The new cache's folder.")],
    encoders: Encoders = None,
    tokens: Annotated[bool, Option(help="Include cached tokens.")] = True,
) -> Result:
    """Write a cache with just what one data set needs."""
    arguments = dict(locals())
    from .featurize import export_cache

    result = export_cache(**arguments)
    return result, f"Wrote {result['entries']:,} entries ({result['bytes'] / 1e6:.1f} MB) to {out}. Use it as --cache."


@cache_app.command("prune")
@with_shared_options
def cache_prune(
    options: Any,
    cache: Any,
    keep: Annotated[list[Path] | None, Option(help="Delete what none of these data sets uses. Repeatable.")] = None,
    encoders: Encoders = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> Result:
    """Delete encoders, unused entries and files left by killed commands. Shows them and asks first."""
    from .featurize import prune_cache

    def confirm(plan: list[dict[str, Any]]) -> bool:
        for found in plan:
            typer.echo(f"{found['path']}: {found['entries']:,} entries, {found['bytes'] / 1e6:.1f} MB", err=True)
        return yes or typer.confirm("Delete these?", err=True)

    result = prune_cache(confirm, keep=keep or (), encoders=encoders or (), cache=cache, options=options)
    nothing = (
        "Nothing was deleted."
        if result["plan"] or keep or encoders
        else "Nothing to prune. Try --keep DATA or --encoder NAME."
    )
    freed = sum(found["bytes"] for found in result["plan"])
    return result, f"Freed {freed / 1e6:.1f} MB." if result["deleted"] else nothing


def _own_name() -> str:
    """How to call this program from the user's shell, whether or not its environment is active."""
    return "meme" if str(Path(sys.argv[0]).parent) in os.environ.get("PATH", "").split(os.pathsep) else sys.argv[0]


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot take every label or name.
    try:
        app(prog_name="meme")
    except MemeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {where}{error.strerror or error}.")
