# What scripts/picture_table.py draws and gathers.
backgrounds: "white; white; #f5f5f5; #fdf6e3; #e8f0fe"
inks: "#222 white; #555 white; #6c757d #f8f9fa; white #0d6efd; #ddd #212529; #0d6efd white"
colours:
  red: "#e11d1d; #c62828"
  blue: "#1d4ed8; #2196f3"
  green: "#16a34a; #2e7d32"
  yellow: "#fde016; #ffeb3b"
  orange: "#fb8500; #ff7a1a"
  purple: "#7e22ce; #6a1b9a"
  pink: "#ff8fc7; #f9a8d4"
  brown: "#7b4a21; #6d4c41"
  black: "#000; #151515"
  grey: "#8e8e8e; #a3a3a3"
  white: "#fff; #fcfcfc"
# By their files in @mdi/svg.
wares:
  T-shirt: tshirt-crew
  mug: coffee
  car: car-side
  armchair: sofa-single
  sneaker: shoe-sneaker
  backpack: bag-personal
  umbrella: umbrella
  lamp: lamp
  headphones: headphones
  bicycle: bicycle
  hat: hat-fedora
  suitcase: bag-suitcase
  circle: circle
  square: square
  triangle: triangle
  star: star
  heart: heart
  hexagon: hexagon
  diamond: cards-diamond
  arrow: arrow-right-bold
groceries: >-
  watermelon; apple juice; orange juice; green bell pepper; red bell pepper; yellow bell pepper; orange bell pepper;
  sweet potato; strawberry yoghurt
lookalikes: >-
  milk yoghurt soyghurt oatghurt cream; orange satsumas grapefruit tangerine; peach nectarine plum; cucumber zucchini;
  mango papaya; melon watermelon
# By their files in scikit-image.
photos:
  astronaut: astronaut.png
  cat: chelsea.png
  cup of coffee: coffee.png
  rocket: rocket.jpg
  man with a camera: camera.png
  coins: coins.png
  brick wall: brick.png
