# A row of the paper's Table 8: Dice and BCE at 1:0.
_base_ = ['geosemba-base_1xb8-120e_isic2018-512x512.py']

model = dict(decode_head=dict(loss_decode=dict(dice_weight=1.0, bce_weight=0.0)))
