# Breast ultrasound images (Al-Dhabyani et al. 2020), as downloaded.
_base_ = ['medical.py']

data_root = 'data/busi'  # move it with --cfg-options data_root=FOLDER

# As in the paper, training and validation use the cases with a lesion. The test set keeps the normal ones too:
# lesion_Dice follows the paper's protocol, and Dice also counts false alarms.
train_dataloader = dict(dataset=dict(data_root=data_root, skip_empty=True))
val_dataloader = dict(dataset=dict(data_root=data_root, skip_empty=True))
test_dataloader = dict(dataset=dict(data_root=data_root))
