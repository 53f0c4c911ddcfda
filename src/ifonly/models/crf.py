"""This module is a linear-chain conditional random field, with some transitions ruled out."""

import torch
from torch import nn

# The score of an illegal move is finite, so that no gradient becomes NaN.
_ILLEGAL = -1e4


class Crf(nn.Module):
    """A CRF scores sequences of tags, of which only some are legal.

    `may_follow[a, b]` says whether tag b may come after a, and `may_start[b]` whether b may be first.
    """

    may_follow: torch.Tensor
    may_start: torch.Tensor

    def __init__(self, may_follow: torch.Tensor, may_start: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("may_follow", may_follow)
        self.register_buffer("may_start", may_start)
        count = len(may_start)
        self.transitions = nn.Parameter(torch.zeros(count, count))
        self.starts, self.ends = nn.Parameter(torch.zeros(count)), nn.Parameter(torch.zeros(count))

    def log_likelihood(self, emissions: torch.Tensor, tags: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return the log-likelihood of each sentence's `tags`.

        `emissions` has the shape (sentences, tokens, tags), and is padded on the right.
        """
        starts, transitions = self._legal_scores()
        is_real = mask.bool()
        last_tags = tags.gather(1, is_real.sum(dim=1, keepdim=True) - 1).squeeze(1)
        emitted = emissions.gather(2, tags[..., None]).squeeze(2) * is_real
        moved = transitions[tags[:, :-1], tags[:, 1:]] * is_real[:, 1:]
        path = starts[tags[:, 0]] + emitted.sum(dim=1) + moved.sum(dim=1) + self.ends[last_tags]

        # The forward algorithm keeps the log of the summed scores of all paths that end in each tag.
        first, *others = emissions.unbind(dim=1)
        reached = starts + first
        for position, emission in enumerate(others, start=1):
            extended = (reached[:, :, None] + transitions).logsumexp(dim=1) + emission
            reached = torch.where(is_real[:, position, None], extended, reached)
        return path - (reached + self.ends).logsumexp(dim=1)

    @torch.no_grad()
    def viterbi(self, emissions: torch.Tensor) -> list[int]:
        """Find the best legal tags of a sentence, whose `emissions` are (tokens, tags) without padding."""
        starts, transitions = (scores.to(emissions.device) for scores in self._legal_scores())
        best, came_from = starts + emissions[0], []
        for emission in emissions[1:]:
            best, previous = (best[:, None] + transitions).max(dim=0)
            best = best + emission
            came_from.append(previous.tolist())
        tags = [int((best + self.ends.to(emissions.device)).argmax())]
        for previous_tags in reversed(came_from):
            tags.append(previous_tags[tags[-1]])
        return tags[::-1]

    def _legal_scores(self) -> tuple[torch.Tensor, torch.Tensor]:
        return (
            self.starts.masked_fill(~self.may_start, _ILLEGAL),
            self.transitions.masked_fill(~self.may_follow, _ILLEGAL),
        )
