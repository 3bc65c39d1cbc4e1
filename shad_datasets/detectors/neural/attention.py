"""The Transformer layer that several networks share, and learned masks for it."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

from .kernels.added_norm import added_norm
from .kernels.short_attention import attend_within, is_short
from .layers import Dropout, check_heads, dense

_CUT = -math.log(1e10)  # the score of a cut link, before it is scaled


def attend(
    query: Tensor, key: Tensor, value: Tensor, dropout: nn.Dropout | None = None, links: Tensor | None = None
) -> Tensor:
    """From `(sequence, head, token, width)` to `(sequence, token, all heads' widths)`.

    `links` is `(sequence, token, token)`. It multiplies the scores, so that a cut link still has a gradient.
    """
    rate = dropout.p if dropout and dropout.training else 0.0
    if query.shape[2] == 1 and links is None:  # a batch of matrix products is slow when each has one row
        weights = (torch.linalg.vecdot(query, key) * query.shape[3] ** -0.5).softmax(dim=2)
        return ((dropout(weights) if dropout else weights)[..., None] * value).sum(dim=2).flatten(1)[:, None]
    # On a CPU the fused kernel cannot drop weights.
    if links is None and not (rate and query.device.type == "cpu"):
        attended = scaled_dot_product_attention(query, key, value, dropout_p=rate)
    else:
        scale = query.shape[3] ** -0.5
        scores = (query * scale) @ key.mT
        if links is not None:
            scores = torch.addcmul((links[:, None] == 0) * (_CUT * scale), scores, links[:, None])
        weights = scores.softmax(dim=3)
        attended = (dropout(weights) if dropout else weights) @ value
    return attended.transpose(1, 2).flatten(2)


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    return tokens.unflatten(2, (heads, -1)).transpose(1, 2)


class Attention(nn.Module):
    """Multi-head attention on `(sequence, token, width)`."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        check_heads(width, heads)
        self.heads, self.dropout = heads, Dropout(dropout)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor, memory: Tensor | None = None, links: Tensor | None = None) -> Tensor:
        memory = tokens if memory is None else memory
        if memory is tokens and links is None and is_short(tokens):
            parts = self.query, self.key, self.value
            projected = linear(tokens, torch.cat([one.weight for one in parts]), torch.cat([one.bias for one in parts]))
            return self.output(attend_within(projected, self.heads, self.dropout)[0])
        query, key = split_heads(self.query(tokens), self.heads), split_heads(self.key(memory), self.heads)
        return self.output(attend(query, key, split_heads(self.value(memory), self.heads), self.dropout, links))


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return dense([width, hidden, width], lambda _: [nn.GELU(), Dropout(dropout)]).append(Dropout(dropout))


class EncoderLayer(nn.Module):
    """Attention, then a feed-forward layer, each added and normalised."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.dropout = Attention(width, heads, dropout), Dropout(dropout)
        self.feed_forward = feed_forward(width, hidden, dropout)[:-1]  # its last dropout joins the norm
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, links: Tensor | None = None) -> Tensor:
        tokens = added_norm(self.first_norm, tokens, self.attention(tokens, links=links), self.dropout)
        return added_norm(self.second_norm, tokens, self.feed_forward(tokens), self.dropout)


class LinkSampler(nn.Module):
    """Draws which metrics may attend to which, as 0 or 1, with the gradient of a Gumbel softmax. Each keeps itself.

    Out of training every window gets the same noise, so that a score is not a matter of luck.
    """

    noise: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("noise", torch.rand(shape).logit(1e-6))

    def forward(self, logits: Tensor) -> Tensor:
        # The authors' softmax is between the logit and its negative, which doubles it.
        logits = 2 * logits + (torch.rand_like(logits).logit(1e-6) if self.training else self.noise)
        soft = logits.sigmoid()
        itself = torch.eye(logits.shape[-1], dtype=torch.bool, device=logits.device)
        return ((logits > 0).to(soft.dtype) + (soft - soft.detach())).masked_fill(itself, 1.0)
