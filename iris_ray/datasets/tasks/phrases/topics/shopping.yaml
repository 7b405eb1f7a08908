# Shop departments and product titles. The phrases are model-written.

store-departments:
  heading: "Shop by department; All categories"
  role: link
  entries:
    - {labels: "Electronics", asks: "I need a new television; browse headphones and cameras; gadgets"}
    - {labels: "Home & Kitchen", asks: "pots and pans; find a toaster; towels and tableware"}
    - {labels: "Clothing; Fashion", asks: "buy a pair of jeans; something to wear; jackets and dresses"}
    - {labels: "Toys & Games", asks: "a present for a six-year-old; building bricks and dolls; jigsaw puzzles"}
    - {labels: "Books", asks: "find a novel; something to read; paperbacks"}
    - {labels: "Beauty", asks: "lipstick and mascara; skincare products; a bottle of perfume"}
    - {labels: "Sports & Outdoors", asks: "camping gear; a tennis racket; exercise equipment"}
    - {labels: "Pet Supplies", asks: "food for my dog; cat litter; a toy for the hamster"}
    - {labels: "Automotive", asks: "wiper blades; parts for my car; motor oil"}
    - {labels: "Garden & Patio", asks: "a lawn mower; seeds and planters; furniture for the deck"}
    - {labels: "Baby", asks: "nappies and wipes; a stroller; things for a newborn"}
    - {labels: "Office Products; Stationery", asks: "pens and notebooks; printer paper; a stapler"}

grocery-aisles:
  heading: "Groceries; Browse aisles"
  role: link
  entries:
    - {labels: "Fruit & Vegetables; Produce", asks: "apples and carrots; fresh lettuce; I need bananas"}
    - {labels: "Dairy & Eggs", asks: "a pint of milk; butter and yoghurt; cheddar"}
    - {labels: "Bakery", asks: "a fresh loaf; croissants; bagels and rolls"}
    - {labels: "Meat & Poultry", asks: "chicken thighs; minced beef; steak for tonight"}
    - {labels: "Fish & Seafood", asks: "prawns; a salmon fillet; fresh mussels"}
    - {labels: "Frozen", asks: "ice cream; things for the freezer; a bag of ice cubes"}
    - {labels: "Pantry; Food Cupboard", asks: "rice and pasta; tinned beans; flour and sugar"}
    - {labels: "Snacks & Sweets", asks: "crisps; a chocolate bar; nibbles for movie night"}
    - {labels: "Tea & Coffee", asks: "espresso beans; a box of Earl Grey; my morning brew"}
    - {labels: "Beer, Wine & Spirits", asks: "a bottle of merlot; alcohol for the party; gin"}
    - {labels: "Household; Cleaning", asks: "laundry detergent; bin bags; bleach and sponges"}
    - {labels: "Toiletries", asks: "toothpaste; shampoo and deodorant; razors"}

electronics-products:
  heading: "Results; Featured electronics"
  role: link
  entries:
    - {labels: "Quietline 700 Wireless Noise-Cancelling Headphones", asks: "block out sound on a flight; over-ear cans for music; listen privately without a cable"}
    - {labels: "20,000 mAh Power Bank", asks: "charge my phone on the go; a portable battery; backup juice for a camping trip"}
    - {labels: "27-inch 4K IPS Monitor", asks: "a second screen for my desk; computer display; something bigger to plug my laptop into and look at"}
    - {labels: "Mechanical Keyboard, Brown Switches", asks: "something nicer to type on; tactile keys; clacky input for writing code"}
    - {labels: "2 TB Portable SSD", asks: "more room for my files; an external drive; back up my photos"}
    - {labels: "Mesh Wi-Fi System, 3-Pack", asks: "fix dead zones at home; a better router; wireless coverage for a big house"}
    - {labels: "1080p Webcam with Privacy Shutter", asks: "be seen in video meetings; a camera for Zoom; clip-on for conference calls"}
    - {labels: "Paperlight E-Reader 16 GB", asks: "carry lots of novels; e-ink device; read digital books in the sun"}
    - {labels: "Pulse 5 Fitness Tracker", asks: "count my steps; monitor my heart rate; an activity wristband"}
    - {labels: "Video Doorbell", asks: "see who's on the porch; answer visitors from my phone; camera for the front entrance"}
    - {labels: "Foldable GPS Drone", asks: "take aerial shots; a quadcopter; a camera that flies"}

kitchen-products:
  heading: "Kitchen bestsellers; Cookware and appliances"
  role: link
  entries:
    - {labels: "1.7 L Electric Kettle", asks: "boil water for tea; quick hot water; a cordless jug that heats"}
    - {labels: "High-Speed Blender", asks: "make smoothies; puree soup; crush ice for shakes"}
    - {labels: "Tilt-Head Stand Mixer", asks: "knead dough hands-free; whip cake batter; a machine for keen bakers"}
    - {labels: "12-inch Cast Iron Skillet", asks: "sear a steak; a heavy frying pan; stovetop cookware that lasts a lifetime"}
    - {labels: "8-inch Chef's Knife", asks: "chop onions; a sharp blade; something for slicing meat"}
    - {labels: "Dual-Basket Air Fryer", asks: "crispy chips with little oil; a countertop convection cooker; healthier way to do wings"}
    - {labels: "Espresso Machine with Milk Frother", asks: "make lattes at home; barista coffee; brew a cappuccino"}
    - {labels: "Digital Kitchen Scale", asks: "weigh flour; measure in grams; get ingredient amounts exact"}
    - {labels: "Glass Storage Containers, Set of 10", asks: "keep leftovers; meal prep boxes; tubs with lids"}
    - {labels: "Stainless Steel Colander", asks: "drain pasta; a strainer; a bowl with holes for rinsing"}
    - {labels: "Instant-Read Thermometer", asks: "check the chicken is done; a temperature probe; how hot is the roast inside"}

clothing-categories:
  heading: "Clothing; Shop by category"
  role: link
  entries:
    - {labels: "Coats & Jackets; Outerwear", asks: "a winter parka; something to keep the rain off; a warm top layer for outside"}
    - {labels: "Jeans", asks: "denim trousers; skinny or bootcut; a pair of stonewashed blues"}
    - {labels: "Dresses", asks: "a frock for a wedding; an evening gown; a floral maxi"}
    - {labels: "Knitwear; Sweaters", asks: "a wool jumper; cardigans; cashmere pullover"}
    - {labels: "Swimwear", asks: "a bikini; trunks for the pool; bathing suit"}
    - {labels: "Activewear", asks: "gym leggings; clothes for running; yoga outfit"}
    - {labels: "Sleepwear; Nightwear", asks: "pyjamas; something to wear in bed; a dressing gown"}
    - {labels: "Suits & Tailoring", asks: "formal two-piece for an interview; a tuxedo; matching blazer and trousers"}
    - {labels: "Shoes; Footwear", asks: "ankle boots; new trainers; sandals for summer"}
    - {labels: "Bags", asks: "a leather tote; a clutch; something to carry my things in"}
    - {labels: "Maternity", asks: "clothes for pregnancy; room for a bump; I'm expecting and nothing fits"}
    - {labels: "Jewellery", asks: "earrings; a silver necklace; a ring for her birthday"}

outdoor-products:
  heading: "Camping and hiking; Gear"
  role: link
  entries:
    - {labels: "Ridgeline 2-Person Tent", asks: "shelter for a couple; something to pitch at the campsite; a roof for nights on the trail"}
    - {labels: "Down Sleeping Bag, -10°C", asks: "stay warm overnight; a mummy sack for winter; insulated bedding to zip myself into"}
    - {labels: "65 L Trekking Backpack", asks: "carry a week of gear; a large rucksack; haul my load on my shoulders"}
    - {labels: "Rechargeable Headlamp", asks: "see in the dark hands-free; a torch I can wear; light for night walks"}
    - {labels: "Compact Gas Stove", asks: "cook at camp; heat a meal outdoors; a small burner"}
    - {labels: "Squeeze Water Filter", asks: "drink safely from streams; a purifier; remove bacteria from lake water"}
    - {labels: "Carbon Trekking Poles", asks: "take strain off my knees; walking sticks; balance on steep descents"}
    - {labels: "Waterproof Hiking Boots", asks: "keep my feet dry; trail footwear; ankle support on rocks"}
    - {labels: "Baseplate Compass", asks: "find north; navigate with a paper map; take a bearing"}
    - {labels: "Insect Repellent Spray", asks: "keep mosquitoes away; avoid tick bites; bug deterrent"}
    - {labels: "First Aid Kit, 90 Pieces", asks: "bandages and plasters; treat cuts and blisters; emergency medical supplies"}

hardware-departments:
  heading: "Departments; DIY and trade"
  role: link
  entries:
    - {labels: "Plumbing", asks: "pipes and fittings; parts for a leaking sink; a toilet valve"}
    - {labels: "Electrical", asks: "sockets and switches; cable for rewiring; a circuit breaker"}
    - {labels: "Paint & Decorating", asks: "emulsion for the bedroom; wallpaper; rollers and primer"}
    - {labels: "Timber; Lumber", asks: "planks of wood; a sheet of plywood; two-by-fours"}
    - {labels: "Power Tools", asks: "a cordless drill; circular saw; an electric sander"}
    - {labels: "Flooring", asks: "laminate for the hallway; carpet and underlay; vinyl to walk on"}
    - {labels: "Lighting", asks: "a ceiling pendant; buy LED bulbs; a lamp for the porch"}
    - {labels: "Screws & Fixings; Fasteners", asks: "nuts and bolts; a box of nails; wall anchors"}
    - {labels: "Heating & Cooling", asks: "a radiator; air conditioner; new thermostat"}
    - {labels: "Locks & Security", asks: "a deadbolt; padlocks; a burglar alarm"}
    - {labels: "Safety & Workwear", asks: "goggles and gloves; a hard hat; steel-toe boots"}

furniture-products:
  heading: "Furniture; New arrivals"
  role: link
  entries:
    - {labels: "Harlow 3-Seater Sofa", asks: "a couch; seating for the living room; somewhere for the family to watch TV"}
    - {labels: "Oak Extending Dining Table", asks: "seat eight for dinner; somewhere to eat meals; a surface that grows for guests"}
    - {labels: "Pocket-Sprung Mattress, King", asks: "something comfier to sleep on; my bed sags; firm support at night"}
    - {labels: "Sliding-Door Wardrobe", asks: "hang my clothes; a freestanding closet; storage for shirts and dresses"}
    - {labels: "Five-Shelf Bookcase", asks: "store my novels; open shelving; a home for my paperbacks"}
    - {labels: "Ergonomic Mesh Office Chair", asks: "a seat with lumbar support; sit comfortably while working; swivel seat for my desk"}
    - {labels: "Electric Standing Desk", asks: "work on my feet; height-adjustable workstation; a table for my computer that rises"}
    - {labels: "Handwoven Wool Rug", asks: "cover a bare floor; something soft underfoot; a small carpet"}
    - {labels: "Blackout Curtains", asks: "keep morning sun out; drapes; darken the bedroom window"}
    - {labels: "Full-Length Mirror", asks: "see my whole outfit; a tall looking glass; check my reflection"}
    - {labels: "Convertible Cot", asks: "where the baby will sleep; a crib; nursery bed"}

pharmacy-shelves:
  heading: "Medicines and treatments; Pharmacy"
  role: link
  entries:
    - {labels: "Pain Relief", asks: "something for a headache; ibuprofen; my back hurts"}
    - {labels: "Cough, Cold & Flu", asks: "a blocked nose and sore throat; decongestant; I've caught a winter bug"}
    - {labels: "Allergy & Hay Fever", asks: "antihistamines; pollen makes me sneeze; I react to cats"}
    - {labels: "Digestive Health", asks: "heartburn tablets; upset stomach; a laxative"}
    - {labels: "Vitamins & Supplements", asks: "fish oil capsules; daily iron; top up my zinc"}
    - {labels: "Eye Care", asks: "contact lens solution; drops for dryness when I blink; reading glasses"}
    - {labels: "Dental Care; Oral Health", asks: "floss; mouthwash; sensitive teeth"}
    - {labels: "First Aid", asks: "plasters; dress a wound; antiseptic for a graze"}
    - {labels: "Sleep Aids", asks: "help with insomnia; melatonin; I can't nod off"}
    - {labels: "Stop Smoking", asks: "nicotine patches; give up cigarettes; gum for cravings"}
    - {labels: "Foot Care", asks: "insoles; treat a verruca; cracked heels"}

book-genres:
  heading: "Browse books; Genres"
  role: link
  entries:
    - {labels: "Crime & Thrillers; Mystery", asks: "a whodunnit; detective stories; a murder page-turner"}
    - {labels: "Science Fiction", asks: "spaceships and aliens; novels set in the far future; robots and time travel"}
    - {labels: "Fantasy", asks: "dragons and wizards; an epic with magic; elves on a quest"}
    - {labels: "Romance", asks: "a love story; enemies to lovers; a couple's happy ending"}
    - {labels: "Biography & Memoir", asks: "someone's real life story; an autobiography; a celebrity in her own words"}
    - {labels: "History", asks: "nonfiction on the Roman empire; about the world wars; learn about the past"}
    - {labels: "Cookery; Food & Drink", asks: "recipe collections; learn to bake; a chef's guide to curries"}
    - {labels: "Self-Help", asks: "build better habits; personal growth; become more confident"}
    - {labels: "Children's Picture Books", asks: "a bedtime story for a toddler; read aloud to a three-year-old; illustrated tales for little ones"}
    - {labels: "Poetry", asks: "a collection of verse; sonnets; haiku anthology"}
    - {labels: "Comics & Graphic Novels", asks: "manga; superhero volumes; stories told in panels"}
    - {labels: "Travel Guides", asks: "plan a trip to Japan; what to see in Rome; a handbook for tourists"}

car-parts:
  heading: "Parts and accessories; Shop for your vehicle"
  role: link
  entries:
    - {labels: "Brakes", asks: "pads and discs; it squeals when I stop; new calipers"}
    - {labels: "Batteries", asks: "the car is dead in the morning; a 12-volt replacement; mine won't hold charge"}
    - {labels: "Tyres; Tires", asks: "my tread is worn; winter rubber; replace a punctured one"}
    - {labels: "Wiper Blades", asks: "the windscreen smears in rain; clear water off the glass; squeaky arms on the windshield"}
    - {labels: "Engine Oil", asks: "five litres of 5W-30; synthetic lubricant; the dipstick reads low"}
    - {labels: "Headlights & Bulbs", asks: "a front lamp is out; see better at night; brighter beams"}
    - {labels: "Exhaust", asks: "a new muffler; catalytic converter; the tailpipe rattles"}
    - {labels: "Suspension", asks: "shock absorbers; the ride is bouncy; coil springs"}
    - {labels: "Roof Racks & Boxes", asks: "carry skis on top; extra luggage space; transport a kayak"}
    - {labels: "Child Seats", asks: "strap in my toddler; a booster; rear-facing infant carrier"}
    - {labels: "Car Cleaning", asks: "wax and polish; wash the bodywork; make the paint shine"}

product-page-sections:
  heading: "Product information; About this item"
  role: tab
  entries:
    - {labels: "Specifications; Technical details", asks: "how much does it weigh; exact dimensions; wattage and voltage"}
    - {labels: "Customer Reviews", asks: "what do buyers think; see the star ratings; is it any good according to owners"}
    - {labels: "Questions & Answers", asks: "ask the seller something; what other shoppers wanted to know; replies to queries on this item"}
    - {labels: "Delivery", asks: "how soon can it get here; postage cost; shipping times"}
    - {labels: "Warranty", asks: "what if it breaks in a year; length of the guarantee; repair coverage"}
    - {labels: "Care Instructions", asks: "can it go in the washing machine; how do I clean it; is tumble drying allowed"}
    - {labels: "Materials; Composition", asks: "what is it made of; is it real leather; percentage of cotton"}
    - {labels: "What's in the Box", asks: "does it come with a charger; included items; package contents"}
    - {labels: "Manuals & Downloads", asks: "get the user guide PDF; assembly booklet; latest firmware"}
    - {labels: "Similar Products", asks: "show alternatives; other things like this; comparable models"}

pet-products:
  heading: "Pet shop; Popular products"
  role: link
  entries:
    - {labels: "Grain-Free Puppy Kibble, 12 kg", asks: "feed my young dog; dry food; meals for an eight-week-old labrador"}
    - {labels: "Clumping Cat Litter", asks: "fill the tray; for my kitten's toilet; scoopable granules"}
    - {labels: "Sisal Scratching Post", asks: "stop claws ruining the sofa; somewhere for the cat to sharpen her nails; a rope-wrapped pole"}
    - {labels: "Retractable Lead, 5 m", asks: "walk the dog; an extending leash; keep hold of him in the park"}
    - {labels: "Flea & Tick Spot-On", asks: "kill parasites; my pet keeps scratching from bites; monthly pest treatment"}
    - {labels: "60 L Aquarium Starter Kit", asks: "keep tropical fish; a tank with a filter; home for guppies"}
    - {labels: "Airline-Approved Carrier", asks: "take my cat on a plane; a travel crate; transport her to the vet"}
    - {labels: "Deshedding Brush", asks: "remove loose fur; groom a thick coat; less hair around the house"}
    - {labels: "Reptile Heat Lamp", asks: "keep my lizard warm; basking light; a bulb for the terrarium"}
    - {labels: "Wild Bird Seed Mix", asks: "fill the garden feeder; attract finches; food for sparrows"}

classified-categories:
  heading: "Classifieds; Browse listings"
  role: link
  entries:
    - {labels: "Cars & Vans", asks: "a used hatchback; second-hand vehicles; buy a pickup"}
    - {labels: "Rooms to Rent; Flatshares", asks: "find a roommate; somewhere cheap to live; a spare bedroom to let"}
    - {labels: "Musical Instruments", asks: "a used guitar; someone selling a piano; drum kits"}
    - {labels: "Tickets", asks: "spare seats for the concert; get into a sold-out match; resale festival passes"}
    - {labels: "Free Stuff", asks: "things being given away; costs nothing if I collect; giveaways"}
    - {labels: "Lost & Found", asks: "has anyone seen my keys; I picked up a wallet in the street; missing belongings"}
    - {labels: "Tutoring & Lessons", asks: "a maths teacher for my son; learn guitar privately; language coaching"}
    - {labels: "Tradespeople; Home Services", asks: "hire a plumber; someone to paint my fence; local handyman"}
    - {labels: "Antiques & Collectibles", asks: "old coins and stamps; vintage porcelain; rare memorabilia"}
    - {labels: "Bicycles", asks: "a used mountain bike; something to pedal to work; second-hand tandem"}
