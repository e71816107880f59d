from .errors import PysirenError as PysirenError
from .archives.lite import data as data
from .catalog import Catalog as Catalog
from .catalog import load_catalog as load_catalog
