from .sources import text_lines as text_lines
from .table_files import write_table as write_table
from .tables import Table as Table
from .tables import whole_table as whole_table
