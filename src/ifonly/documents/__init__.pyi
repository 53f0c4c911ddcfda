from .outputs import check_output as check_output
from .outputs import note_output as note_output
from .sources import text_lines as text_lines
from .table_files import write_table as write_table
