from .fine_tuning import Options as Options
from .fine_tuning import fine_tune as fine_tune
from .fine_tuning import train_part as train_part
from .kept_weights import keep_trained as keep_trained
from .kept_weights import load_trained as load_trained
from .loop import Recipe as Recipe
from .loop import seed_everything as seed_everything
from .loop import train as train
