"""Starts BigBird or VisualBERT from a small BERT and fine-tunes it on real data, as both families once began.

python benchmarks/from_bert.py {bigbird,visualbert} DATA OUT [OPTIONS OF meme finetune]
"""

import subprocess
import sys
from pathlib import Path

import torch
import transformers

from meme.support.checkpoints.locating import locate

BERT = "sentence-transformers/all-MiniLM-L6-v2"
SHARED = ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act")


def bigbird(sizes, state):
    config = transformers.BigBirdConfig(**sizes, max_position_embeddings=1536, block_size=16, sep_token_id=102)
    # As its authors did, longer positions start as copies of the learned ones.
    state["embeddings.position_embeddings.weight"] = state["embeddings.position_embeddings.weight"].repeat(3, 1)
    return transformers.BigBirdModel(config), {
        name.replace("pooler.dense", "pooler"): value for name, value in state.items()
    }


def visualbert(sizes, state):
    model = transformers.VisualBertModel(transformers.VisualBertConfig(**sizes, pad_token_id=0))
    for name in ("token_type_embeddings", "position_embeddings"):
        state[f"embeddings.visual_{name}.weight"] = state[f"embeddings.{name}.weight"]
    return model, {name: value for name, value in model.state_dict().items() if "visual_projection" in name} | state


if __name__ == "__main__":
    family, data, out, *options = sys.argv[1:]
    torch.manual_seed(0)
    source, start = locate(BERT, "a copy in the hub's cache"), Path(out, f"{family}-from-minilm")
    bert = transformers.AutoModel.from_pretrained(source)
    model, state = {"bigbird": bigbird, "visualbert": visualbert}[family](
        {n: getattr(bert.config, n) for n in SHARED}, bert.state_dict()
    )
    model.load_state_dict(state)
    model.save_pretrained(start)
    transformers.AutoTokenizer.from_pretrained(
        source, model_max_length=model.config.max_position_embeddings
    ).save_pretrained(start)
    program = Path(sys.executable).with_name("meme")
    sys.exit(
        subprocess.call([program, "finetune", family, data, "--model", start, "--out", Path(out, family), *options])
    )
