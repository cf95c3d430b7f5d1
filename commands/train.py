"""Commands that make a model."""

import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..support.errors import MemeError
from .options import (
    AllowMissing,
    Answers,
    By,
    Data,
    Device,
    Overwrite,
    Precision,
    Result,
    Runs,
    RunsOut,
    Vectors,
    with_shared_options,
)

Seeds = Annotated[int, Option(help="Runs of each configuration.")]
FirstSeed = Annotated[int, Option("--seed", help="The first seed.")]
View = Annotated[str | None, Option(help="Learn coarser labels: `text` makes claims three-way.")]
Epochs = Annotated[list[int] | None, Option(help="Epochs, or the most rounds of boosted trees.")]
EpochSize = Annotated[list[int] | None, Option(help="Examples drawn for an epoch.")]
BatchSize = Annotated[list[int] | None, Option(help="Examples in a batch.")]
Patience = Annotated[list[int] | None, Option(help="Stop after this many epochs without a better validation score.")]
Hidden = Annotated[list[int] | None, Option(help="Width of the head's hidden layer.")]
LearningRate = Annotated[list[float] | None, Option(help="The peak rate, which falls linearly.")]
WeightDecay = Annotated[list[float] | None, Option(help="AdamW's weight decay.")]
Smoothing = Annotated[list[float] | None, Option(help="Label smoothing, from 0 to below 1.")]
ClassWeights = Annotated[bool | None, Option("--class-weights", help="Weight the loss by inverse class frequency.")]
Folds = Annotated[list[int] | None, Option(help="Folds for out-of-fold scores. Five if there is no validation table.")]
LearnFromVal = Annotated[
    bool | None, Option("--learn-from-val", help="After scoring, fit the saved model on the validation rows too.")
]
Own = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting that has no option. Repeatable.")
]
_SAMPLERS = "micro, macro, in-between, interpolate, short-cycle, long-cycle or super-macro."


@with_shared_options
def demo(
    overrides: Any,
    cache: Any,
    out: Annotated[Path, Option(metavar="DIR", help="Where it works.")] = Path("meme-demo"),
    device: Device = "auto",
) -> Result:
    """Run the whole pipeline on synthetic memes that it draws itself."""
    from ..report.text import demo_text
    from ..workflow.demo import demo

    result = demo(out, overrides=overrides, cache=cache, device=device)
    grid = "--sampler micro --sampler macro --seeds 3" + (f" --cache {shlex.quote(str(cache))}" if cache else "")
    command = f"{shlex.join([_own_name(), 'train-head', result['data'], '--out', str(out / 'samplers')])} {grid}"
    return result, f"{demo_text(result)}\nNext, compare two samplers on the cached vectors:\n  {command}"


@with_shared_options
def run(
    options: Any,
    overrides: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="A folder for model/, runs/ and report.html.")],
    preset: Annotated[str, Option(help="quick, best or paper.")] = "quick",
    question: Annotated[
        str | None,
        Option(metavar="TEXT", help="Your own question for the model of --preset best, such as 'Is it a joke?'"),
    ] = None,
    by: By = None,
    answers: Answers = None,
    vectors: Vectors = None,
    device: Device = "auto",
    precision: Precision = None,
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Featurize, train, ensemble and report in one go. Resumes if interrupted."""
    arguments = dict(locals())
    from ..report.text import run_text
    from ..workflow.run import run

    result = run(**arguments)
    return result, run_text(result)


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
            "answers, vectors, cosine=ENCODER, likeness=ENCODER and neighbours=ENCODER."
        ),
    ] = None,
    samplers: Annotated[list[str] | None, Option("--sampler", help=_SAMPLERS)] = None,
    seeds: Seeds = 1,
    first_seed: FirstSeed = 0,
    folds: Folds = None,
    learn_from_val: LearnFromVal = None,
    view: View = None,
    stack: Annotated[Path | None, Option("--stack", "--entailment", help="A run whose answers are a feature.")] = None,
    answers: Answers = None,
    vectors: Vectors = None,
    hidden: Hidden = None,
    epochs: Epochs = None,
    epoch_size: EpochSize = None,
    batch_size: BatchSize = None,
    patience: Patience = None,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = None,
    dropout: Annotated[list[float] | None, Option(help="Dropout, from 0 to below 1.")] = None,
    label_smoothing: Smoothing = None,
    class_weights: ClassWeights = None,
    reduce: Annotated[
        list[int] | None, Option(help="Principal components kept of each vector; 0 keeps it whole.")
    ] = None,
    depth: Annotated[list[int] | None, Option(help="Depth of trees.")] = None,
    word_vectors: Annotated[
        list[str] | None, Option(help="A GloVe text file, or a model whose embeddings to use.")
    ] = None,
    precision: Annotated[str | None, Option(help="Which cached vectors, if there are several precisions.")] = None,
    preprocess: Annotated[str | None, Option(help="Which cached vectors: whole or library.")] = None,
    own: Own = None,
) -> Result:
    """Train heads on cached features. Repeat --head, --features or any setting to train a grid."""
    arguments = dict(locals())
    from ..heads import train_head
    from ..report.text import trained

    return trained(train_head(**_with_own_settings(arguments)))


@with_shared_options
def finetune(
    options: Any,
    cache: Any,
    family: Annotated[str, Argument(help="ofa, bigbird, visualbert or text.")],
    data: Data,
    out: RunsOut,
    model: Annotated[list[str] | None, Option(help="A hub name or a folder.")] = None,
    mode: Annotated[
        list[str] | None, Option(help="ofa: head, seq2seq. visualbert: mlp, attention. text: joint, pair.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(help="Cached image encoders for visualbert or text, joined by +.")
    ] = None,
    sampler: Annotated[list[str] | None, Option(help=_SAMPLERS)] = None,
    seeds: Seeds = 1,
    first_seed: FirstSeed = 0,
    folds: Folds = None,
    learn_from_val: LearnFromVal = None,
    view: View = None,
    epochs: Epochs = None,
    epoch_size: EpochSize = None,
    batch_size: BatchSize = None,
    accumulate: Annotated[list[int] | None, Option(help="Batches in each optimiser step.")] = None,
    patience: Patience = None,
    learning_rate: LearningRate = None,
    weight_decay: WeightDecay = None,
    label_smoothing: Smoothing = None,
    class_weights: ClassWeights = None,
    freeze: Annotated[list[int] | None, Option(help="Hold the embeddings and this many lower layers fixed.")] = None,
    gradient_checkpointing: Annotated[
        bool | None, Option("--gradient-checkpointing", help="Trade time for memory.")
    ] = None,
    max_length: Annotated[list[int] | None, Option(help="The most tokens read of an example.")] = None,
    image_size: Annotated[list[int] | None, Option(help="OFA's image side.")] = None,
    hidden: Hidden = None,
    device: Device = "auto",
    precision: Annotated[
        list[str] | None, Option(help="fp32, bf16 or fp16. By default, mixed precision on CUDA.")
    ] = None,
    allow_missing_images: AllowMissing = False,
    own: Own = None,
) -> Result:
    """Train a whole network into an ordinary run. Repeated settings form a grid. Resumes if interrupted."""
    arguments = dict(locals())
    from ..finetune import finetune
    from ..report.text import trained

    return trained(finetune(**_with_own_settings(arguments)))


@with_shared_options
def ensemble(
    runs: Runs,
    out: Annotated[Path, Option(metavar="DIR", help="The model's folder.")],
    method: Annotated[str, Option(help="mean, median, xgboost, geometric or greedy.")] = "mean",
    cutoff: Annotated[float, Option(help="Drop runs under this share of the best score.")] = 0.8,
    tune: Annotated[bool, Option(help="Calibrate, and fit a decision rule to the metric.")] = True,
    overwrite: Overwrite = False,
) -> Result:
    """Combine runs into one model, with a cross-fitted score."""
    arguments = dict(locals())
    from ..ensemble import ensemble
    from ..report.card import model_card
    from ..report.text import ensembled

    return ensembled(ensemble(**arguments, card=model_card))


def _with_own_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """`--set` reaches the settings of a head or family from another package."""
    settings = defaultdict(list)
    for setting in arguments.pop("own"):
        name, equals, value = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise MemeError(f"--set {setting} has no value. Write it as NAME=VALUE.")
        if name in arguments:
            raise MemeError(f"`{name}` has an option of its own. Use that, not --set.")
        settings[name].append(value)
    own = {name: values if len(values) > 1 else values[0] for name, values in settings.items()}
    return {name: value for name, value in arguments.items() if value != ()} | own


def _own_name() -> str:
    """How to call this program from the user's shell, whether or not its environment is active."""
    return "meme" if str(Path(sys.argv[0]).parent) in os.environ.get("PATH", "").split(os.pathsep) else sys.argv[0]
