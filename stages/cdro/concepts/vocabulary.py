"""The phrases that discovery tries, and that a prompt's match is measured against."""

from typing import NamedTuple


class Phrase(NamedTuple):
    kind: str
    text: str
    prompt: str


# These kinds tell how a picture was made, and so are hardly ever the class itself.
OF_MAKING = "overlay", "light", "quality", "medium"
# By kind, and by the pattern that makes a phrase into a prompt.
_LISTS = {
    ("place", "A photo of {}"): """
        a forest, a jungle, a meadow, a lawn, a garden, a park, a field of crops, a pasture,
        an orchard, a vineyard, a savanna, a desert, sand dunes, a canyon, a cliff, a cave,
        mountains, hills, a valley, a volcano, a glacier, a snowy landscape, a swamp, a pond,
        a lake, a river, a waterfall, the ocean, a beach, a rocky coast, an island, a harbour,
        a swimming pool, a coral reef, the sky, outer space, a city street, an alley, a highway,
        a dirt road, a footpath, a car park, a railway, an airport, a bridge, a tunnel,
        a city skyline, a village, a suburb, a market, a town square, a rooftop, a balcony,
        a backyard, a farm, a barn, a greenhouse, a zoo enclosure, a campsite, a playground,
        a stadium, a sports field, a race track, a ski slope, a construction site, a factory,
        a warehouse, a workshop, a garage, a landfill, ruins, a cemetery, a church, a temple,
        a castle, a kitchen, a living room, a bedroom, a bathroom, a dining room, a corridor,
        a staircase, a basement, an office, a classroom, a library, a laboratory, a hospital room,
        a shop, a supermarket, a restaurant, a bar, a gym, a museum, a stage, a red carpet event,
        a television studio, a showroom, the inside of a car, an indoor scene, an outdoor scene,
        an underwater scene""",
    ("background", "A photo with {} in the background"): """
        grass, trees, leaves, branches, bushes, flowers, moss, soil, mud, sand, gravel, rocks,
        water, waves, snow, ice, clouds, blue sky, buildings, a crowd, asphalt, concrete,
        a brick wall, a painted wall, tiles, a wooden table, a wooden floor, a desk, a carpet,
        a bed sheet, curtains, fabric, paper, cardboard, metal, shelves, a fence, a window,
        a conveyor belt, logos, clutter""",
    ("background", "A photo on {}"): """
        a plain white background, a black background, a grey background, a red background,
        an orange background, a yellow background, a green background, a blue background,
        a purple background, a pink background, a brown background, a striped background,
        a checkered background, a patterned background, a blurred background, a gradient background""",
    ("object", "A photo with {}"): """
        a car, a truck, a bus, a train, a bicycle, a motorcycle, a boat, an aeroplane, a tractor,
        a road sign, a traffic light, a street lamp, power lines, a flag, a statue, a tower, a tent,
        a bench, a chair, a sofa, a bed, a table, a door, a mirror, a lamp, a candle, a clock,
        a houseplant, a vase, a television, a computer, a keyboard, a phone, a camera, a microphone,
        headphones, cables, books, a pen, a box, a basket, a bag, plastic wrapping, a bottle, a cup,
        a plate, a bowl, cutlery, a pan, fruit, vegetables, bread, meat, a cake, a ball, a racket,
        a skateboard, a surfboard, skis, a toy, balloons, a guitar, a trophy, an umbrella,
        a blanket, a towel, shoes, a rope, a chain, a net, a cage, a leash, a collar, a saddle,
        a nest, a feeder, tools, machinery, pipes, a weapon, a coin, a ruler, a measuring tape,
        a colour chart, a price tag, a barcode, a sticker, a bandage, medical tubes,
        a metal implant, gloves, a syringe, bubbles, stains, rust, cracks, fire, a dog, a cat,
        a horse, a cow, a sheep, a bird, a fish, an insect, a reptile, a wild animal, fur,
        strands of hair, a hand, fingers, feet, a person, many people, a single object, many objects""",
    ("weather", "A photo taken {}"): """
        in sunshine, under an overcast sky, in the rain, in fog, in a storm, in falling snow,
        in smoke, in dust, in spring, in summer, in autumn, in winter""",
    ("light", "A photo taken {}"): """
        in daylight, at night, at sunset, at dusk, with a flash, in dim light, in bright light,
        in studio light, in fluorescent light, in neon light, against the light, in harsh shadow""",
    ("light", "A photo with {}"): """
        glare, reflections, lens flare, a red tint, an orange tint, a yellow tint, a green tint,
        a blue tint, a purple tint, a sepia tone, vivid colours, faded colours, high contrast,
        low contrast""",
    ("medium", "{}"): """
        a black and white photo, a colour photo, an old photograph, a product photo,
        a professional photo, an amateur snapshot, a selfie, a passport photo, a webcam picture,
        security camera footage, dashcam footage, a camera trap picture, a film still, a screenshot,
        a scanned page, a photo of a screen, a painting, a watercolour, a pencil sketch,
        a line drawing, a cartoon, clip art, anime, a 3D render, a video game scene, pixel art,
        a logo, an icon, a poster, an advertisement, a magazine cover, a collage, a diagram,
        a chart, a map, graffiti, a tattoo, a sculpture, embroidery, origami, a plush toy, an X-ray,
        an ultrasound scan, an MRI scan, a microscope image, a satellite image, a thermal image,
        an infrared image""",
    ("quality", "{}"): """
        a blurry photo, a sharp photo, a photo with motion blur, a pixelated photo,
        a low resolution photo, a grainy photo, a photo with compression artefacts,
        an overexposed photo, an underexposed photo, a hazy photo, a scratched photo,
        a photo through a dirty lens, a distorted photo, a heavily filtered photo""",
    ("view", "{}"): """
        a close-up, a distant view, an aerial view, a view from above, a view from below,
        a side view, a front view, a view from behind, a tilted photo, an upside-down photo,
        a fisheye photo, a panorama, a tightly cropped photo, a partly hidden subject, a silhouette,
        a photo through glass""",
    ("overlay", "A photo with {}"): """
        a watermark, a text caption, handwriting, printed letters, a date stamp, numbers,
        a logo in the corner, a signature, a stamp, an arrow, a drawn circle, a drawn box,
        a drawn cross, a coloured square, a coloured dot, ink marks, scribbles, grid lines, stripes,
        a scale bar, a black border, a white border, a coloured frame, black bars, dark corners,
        a round frame, an emoji, a censored patch, menus and buttons""",
    ("person", "A photo of {}"): """
        a man, a woman, a boy, a girl, a baby, a teenager, a young adult, a middle-aged person,
        an old person, a couple, a family, a smiling person, a serious person, an angry person,
        a surprised person, a person talking, a person sitting, a person standing, a person running,
        a person lying down, a heavy person, a slim person, a muscular person, a bald person""",
    ("person", "A photo of a person with {}"): """
        dark skin, brown skin, light skin, freckles, wrinkles, long hair, short hair, curly hair,
        straight hair, braids, a fringe, black hair, brown hair, blond hair, red hair, grey hair,
        dyed hair, a beard, a moustache, makeup, no makeup, closed eyes, an open mouth, tattoos,
        a wheelchair""",
    ("person", "A photo of a person wearing {}"): """
        glasses, sunglasses, a hat, a cap, a helmet, a headscarf, a hood, a face mask, earrings,
        a necklace, a suit and tie, a dress, a T-shirt, a coat, a uniform, a lab coat,
        a safety vest, sportswear, swimwear, a costume, traditional clothes""",
}
VOCABULARY = [
    Phrase(kind, text, pattern.format(text))
    for (kind, pattern), texts in _LISTS.items()
    for text in map(str.strip, texts.split(","))
]
