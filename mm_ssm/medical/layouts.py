"""What the names in a folder mean: the usual words, and one row for each public dataset's own habits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

NOTHING = r'(?!)'


@dataclass(frozen=True)
class Layout:
    """The patterns are searched in lower-case text."""

    name: str
    marker: str  # in a file's path, from the name of the dataset's folder on
    structure: str = 'lesion'  # what a two-class mask shows
    images: str = NOTHING  # an image folder that has none of the usual names
    skip: str = NOTHING  # in the path of a file that is neither image nor mask
    strip: str = NOTHING  # in a stem: the parts by which image and mask differ
    videos: tuple[int, ...] = ()  # the last frame of each, where stems are frame numbers
    window: tuple[float, float] | None = None


# fmt: off
CVC_VIDEOS = (25, 50, 67, 78, 103, 126, 151, 177, 199, 205, 227, 252, 277, 297, 317, 342, 363, 383, 408, 428, 447, 466,
              478, 503, 528, 546, 571, 591, 612)
LAYOUTS = (
    Layout('BUSI', r'/(benign|malignant|normal) \(\d+\)'),
    Layout('ISIC', r'/isic_\d+', skip=r'_superpixels|_attribute_|(task|part)[23]b?_(training|validation|test)'
                                      r'|_part[23]_groundtruth'),
    Layout('Kvasir-SEG', r'/c[jk][a-z0-9]{23}\.jpg'),
    Layout('CVC-ClinicDB', r'cvc.?clinic.*/\d+\.\w+$|/ground truth/\d+\.tif$', videos=CVC_VIDEOS),
    # Its mask/ is the field of view, and 2nd_manual/ is another observer.
    Layout('DRIVE', r'1st_manual/|_manual[12]\.|/images/\d\d_(training|test)\.tif', 'vessel',
           skip=r'_(training|test)_mask\.|2nd_manual/', strip=r'_(training|test|manual[12])$'),
    Layout('DSB 2018', r'[0-9a-f]{64}/images/', 'nucleus'),
    Layout('COVID-19 CT', r'/(coronacases|radiopaedia)_.*\.nii', 'infection', images=r'covid-19-ct-seg',
           skip=r'lung_(and_infection_)?mask/', strip=r'org_|covid-19-pneumonia-|-dcm$', window=(-1250, 250)),
    Layout('Decathlon or nnU-Net', r'/imagestr/'),
)
# fmt: on
OWN_LAYOUT = Layout('images and masks', '')

IMAGE_WORDS = r'images?|imgs?|imaging|inputs?|originals?|scans?|volumes?|frames?|photos?|data|raw|dicom|ct|mri?'
MASK_WORDS = r'masks?|labels?|segmentations?|segs?|annotations?|gts?|ground[ _-]?truths?'
MASK_FOLDER = re.compile(rf'{MASK_WORDS}|truths?|anns?|manual|targets?')
# They say nothing of a folder's role, as in masks_png or SegmentationClass.
FILLERS = ('dir', 'set', 'dataset', 'class', 'png', 'jpg', 'jpeg', 'tif', 'tiff', 'nii', 'nifti', 'resized')
SPLIT_WORDS = dict(
    train='train', training='train', val='val', valid='val', validation='val', test='test', testing='test'
)
# In imagesTr, labelsTs and the like.
SPLIT_ENDINGS = dict(tr='train', val='val', ts='test')

MASK_SUFFIX = re.compile(rf'[ ._-]({MASK_WORDS})([_-]?\d+)?$|^({MASK_WORDS})$', re.IGNORECASE)
MASK_PREFIX = re.compile(rf'^({MASK_WORDS})([ _-]|(?=\d))', re.IGNORECASE)
IMAGE_AFFIX = re.compile(rf'(^|[ ._-])({IMAGE_WORDS})$|^({IMAGE_WORDS})([ _-]|(?=\d))', re.IGNORECASE)
ROLE_WORD = re.compile(rf'(^|[ ._-])({IMAGE_WORDS}|{MASK_WORDS})(?=$|[ ._\d-])', re.IGNORECASE)
CHANNEL = re.compile(r'(?:^|[_-])(00\d\d|flair|t1|t1ce|t1gd|t1[cnw]|t2|t2[fw]|adc|dwi|pd|ct|pet)$', re.IGNORECASE)


def recognise(paths: Iterable[str]) -> Layout:
    """The first row whose marker is in one of the paths."""
    text = '\n'.join(paths).lower()
    return next((layout for layout in LAYOUTS if re.search(layout.marker, text, re.MULTILINE)), OWN_LAYOUT)


@cache
def folder_meaning(name: str, layout: Layout) -> tuple[str | None, str | None, bool]:
    """A folder's role ('image' or 'mask') and split, and whether its name says more, as that of a case does."""
    name = re.sub(r'(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{3})(?=[A-Z][a-z]{3})', ' ', name).lower()
    if found := re.fullmatch(r'(images|labels) ?(tr|val|ts)', name):
        return 'image' if found[1] == 'images' else 'mask', SPLIT_ENDINGS[found[2]], False
    words = re.findall(r'[^\W\d_]+|\d+', name)
    split = next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
    words = [word for word in words if word not in (*SPLIT_WORDS, *FILLERS)]
    if words and MASK_FOLDER.fullmatch(words[-1]):
        return 'mask', split, False
    if (words and re.fullmatch(IMAGE_WORDS, words[-1])) or re.search(layout.images, name):
        return 'image', split, False
    return None, split, bool(words) or not split


def bare_mask(stem: str) -> str:
    """A mask's stem without the word that marks it."""
    return MASK_SUFFIX.sub('', stem) if MASK_SUFFIX.search(stem) else MASK_PREFIX.sub('', stem)
