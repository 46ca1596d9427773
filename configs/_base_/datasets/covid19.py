# Infections in chest CT (Ma et al. 2020), as downloaded.
# It is split by patient, trained on axial slices in a lung window, and scored by volume.
_base_ = ['medical.py']

data_root = 'data/covid19'  # move it with --cfg-options data_root=FOLDER

train_dataloader = dict(dataset=dict(data_root=data_root))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
