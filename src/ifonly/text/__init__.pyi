from .forms import CUES as CUES
from .forms import FORMS as FORMS
from .forms import cue_is_quoted as cue_is_quoted
from .forms import cue_positions as cue_positions
from .forms import has_cue as has_cue
from .forms import has_form as has_form
from .forms import sentence_form as sentence_form
from .normalising import sentence_key as sentence_key
