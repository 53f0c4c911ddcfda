from .labels import read_own_labels as read_own_labels
from .sources import text_lines as text_lines
from .spans import with_empty_antecedents as with_empty_antecedents
