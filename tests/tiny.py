"""Small seeded models, for where real weights would be too slow or cannot be had."""

import json
import string
from collections import OrderedDict

import torch
from torch import nn


def convnet(outputs=2):
    torch.manual_seed(0)

    def stage(inputs, channels):
        return nn.Sequential(nn.Conv2d(inputs, channels, 3, 2, 1), nn.BatchNorm2d(channels), nn.ReLU(inplace=True))

    parts = {"early": stage(3, 8), "late": stage(8, 16), "pool": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten()}
    return nn.Sequential(OrderedDict(parts, fc=nn.Linear(16, outputs))).eval()


def imagenet():
    return convnet(1000)


def pipeline(folder, xl=False, scheduler="PNDMScheduler"):
    """Save a Stable Diffusion or SDXL pipeline whose 32 x 32 images depend strongly on the prompt."""
    import diffusers
    import transformers

    torch.manual_seed(0)
    folder.mkdir(parents=True)
    letters = string.ascii_lowercase
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    (folder / "vocab.json").write_text(json.dumps({word: i for i, word in enumerate(words)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=24)
    for name in ("vocab.json", "merges.txt"):
        (folder / name).unlink()
    text = transformers.CLIPTextConfig(
        vocab_size=len(words), hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2,
        max_position_embeddings=24, projection_dim=16, bos_token_id=0, eos_token_id=1, pad_token_id=1,
    )  # fmt: skip
    more = {
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 4,
        "projection_class_embeddings_input_dim": 40,
    }
    unet = diffusers.UNet2DConditionModel(
        sample_size=16, block_out_channels=(8, 16), layers_per_block=1, norm_num_groups=4, attention_head_dim=2,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"), up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=32 if xl else 16, **(more if xl else {}),
    )  # fmt: skip
    for name, weight in unet.named_parameters():
        if "attn2.to_v" in name:
            weight.data *= 12
    vae = diffusers.AutoencoderKL(
        block_out_channels=(8, 8), norm_num_groups=4, sample_size=32,
        down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2,
    )  # fmt: skip
    settings = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
    settings |= {"skip_prk_steps": True} if scheduler == "PNDMScheduler" else {}
    parts = {"unet": unet, "vae": vae, "tokenizer": tokenizer, "text_encoder": transformers.CLIPTextModel(text)}
    parts["scheduler"] = getattr(diffusers, scheduler)(**settings)
    if xl:
        second = transformers.CLIPTextModelWithProjection(text)
        pipe = diffusers.StableDiffusionXLPipeline(**parts, text_encoder_2=second, tokenizer_2=tokenizer)
    else:
        pipe = diffusers.StableDiffusionPipeline(
            **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
        )
    pipe.save_pretrained(folder)
    return folder
