from ifonly.models.detector import DetectorNetwork as DetectorNetwork
