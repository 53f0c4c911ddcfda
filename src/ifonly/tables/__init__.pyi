from .labels import read_own_labels as read_own_labels
from .outputs import check_output as check_output
from .outputs import note_output as note_output
from .sources import text_lines as text_lines
from .spans import with_empty_antecedents as with_empty_antecedents
from .table_files import write_table as write_table
