# News sections, headlines, blog posts and reference articles. The phrases are model-written.

newspaper-sections:
  heading: "Sections; News"
  role: link
  entries:
    - {labels: "World; International", asks: "what's happening abroad; foreign affairs coverage; reports from other countries"}
    - {labels: "Politics", asks: "election coverage; what parliament voted on; the latest on the parties"}
    - {labels: "Business; Markets", asks: "company earnings; how did shares do; mergers and the economy"}
    - {labels: "Technology", asks: "gadget news; stories on software and AI; what's up in Silicon Valley"}
    - {labels: "Sport", asks: "last night's scores; football results; who won the match"}
    - {labels: "Science", asks: "new research discoveries; space and physics stories; what astronomers found"}
    - {labels: "Health", asks: "medical news; articles on diet and disease; the latest on vaccines"}
    - {labels: "Culture; Arts", asks: "film and theatre reviews; new exhibitions; books and music coverage"}
    - {labels: "Opinion; Comment", asks: "read the columnists; editorials; personal takes on politics"}
    - {labels: "Weather", asks: "will it rain tomorrow; five-day forecast; how cold is it tonight"}
    - {labels: "Obituaries", asks: "who has died recently; death notices; tributes to lives lost"}
    - {labels: "Puzzles; Games", asks: "today's crossword; play sudoku; a word challenge for my break"}

front-page-headlines:
  heading: "Top stories; Latest"
  role: link
  entries:
    - {labels: "Central bank holds rates at 4.5%", asks: "the story about borrowing costs; what did monetary policymakers decide; read about interest staying unchanged"}
    - {labels: "Thousands flee as wildfire nears coastal towns", asks: "the evacuation article; news on the blaze; people escaping a burning forest"}
    - {labels: "Rail unions call three-day walkout", asks: "will trains run next week; the strike story; industrial action on transport"}
    - {labels: "Prime minister survives confidence vote", asks: "did the government fall; the attempt to oust the leader; result of the parliamentary showdown"}
    - {labels: "Ceasefire takes hold after months of fighting", asks: "the truce; has the war paused; read about the peace deal"}
    - {labels: "Carmaker recalls 200,000 vehicles over brake fault", asks: "the auto safety defect; is my SUV being called back; story on faulty cars"}
    - {labels: "Hackers steal records of millions of patients", asks: "the data breach; cyberattack on hospitals; leaked medical information"}
    - {labels: "Underdogs lift cup after penalty drama", asks: "who won the final; the football upset; report on the shoot-out"}
    - {labels: "Rents climb to record high", asks: "housing costs for tenants; flats are getting dearer; landlords charging more"}
    - {labels: "Probe sends back first images of icy moon", asks: "the space mission; new pictures from the outer solar system; what the spacecraft saw"}
    - {labels: "Former executive jailed for fraud", asks: "the court sentencing; a boss goes to prison; white-collar crime verdict"}

local-headlines:
  heading: "Local news; Around town"
  role: link
  entries:
    - {labels: "Bridge to close for six weeks of repairs", asks: "the river crossing detour; roadworks affecting my commute; why can't I drive over the water"}
    - {labels: "Beloved bakery shuts after 60 years", asks: "the bread shop going out of business; an old family firm closing; end of a high street favourite"}
    - {labels: "Missing hiker found safe", asks: "did they rescue the walker; outcome of the mountain search; good news about the lost man"}
    - {labels: "Council approves 400 new homes", asks: "the housing development; planning permission granted; what's being built on the old field"}
    - {labels: "Pupils win national robotics prize", asks: "schoolchildren's engineering success; the student competition; kids who built a machine"}
    - {labels: "Residents told to boil tap water", asks: "is it safe to drink; the contamination notice; bacteria in the supply"}
    - {labels: "Police appeal after jewellery raid", asks: "the robbery; witnesses wanted for a break-in; thieves took rings and watches"}
    - {labels: "Summer festival line-up revealed", asks: "which bands are playing; the music weekend; who's headlining in July"}
    - {labels: "Shelter overwhelmed by abandoned kittens", asks: "cats needing homes; the animal rescue is full; story about unwanted pets"}
    - {labels: "Night bus route axed", asks: "cuts to public transport; no more late service home; the cancelled after-midnight line"}

tech-link-aggregator:
  heading: "Front page; Popular today"
  role: link
  entries:
    - {labels: "Why we moved from microservices back to a monolith", asks: "the post on consolidating an architecture; a team regretting splitting up its app; return to a single codebase"}
    - {labels: "Postmortem: the expired certificate that took us down", asks: "the outage write-up; incident caused by TLS; lessons from downtime"}
    - {labels: "I built a synthesizer from spare parts", asks: "the DIY music hardware; homemade electronic instrument; a hobbyist's sound machine"}
    - {labels: "A visual guide to attention in transformers", asks: "how language models work, with pictures; illustrated neural network explainer; learn about the mechanism behind LLMs"}
    - {labels: "Chipmaker unveils 2 nm processor", asks: "the new CPU; semiconductor announcement; smaller transistors"}
    - {labels: "Ask: how do you cope with burnout?", asks: "the thread on exhaustion at work; advice for tired developers; mental health discussion"}
    - {labels: "Regulators fine search giant for antitrust abuse", asks: "the monopoly ruling; big tech penalised; competition law case"}
    - {labels: "Startup raises $40M for grid batteries", asks: "the funding round; venture money for energy storage; who just got investment"}
    - {labels: "Writing a compiler in 500 lines", asks: "build a tiny programming language; parser and code generator tutorial; the minimal toolchain post"}
    - {labels: "The forgotten history of the floppy disk", asks: "retro storage; nostalgia for old removable media; the vintage computing piece"}
    - {labels: "Remote workers are moving to small towns", asks: "people leaving cities; how working from home changes where we live; rural migration of office staff"}

recipe-blog:
  heading: "Recent recipes; From the kitchen"
  role: link
  entries:
    - {labels: "Easy overnight oats", asks: "a breakfast I can prepare the evening before; cold porridge in a jar; no-cook morning meal"}
    - {labels: "Slow-cooker beef stew", asks: "a hearty meat dish that simmers all day; crockpot dinner; winter casserole"}
    - {labels: "Fudgy chocolate brownies", asks: "a cocoa dessert; gooey squares for a bake sale; rich sweet traybake"}
    - {labels: "Beginner's sourdough loaf", asks: "bake my own bread; what to do with a starter; crusty with wild yeast"}
    - {labels: "Chickpea and spinach curry", asks: "a vegan Indian dinner; spiced pulses and greens; something like chana masala"}
    - {labels: "Lemon garlic salmon", asks: "a fish supper; cook a seafood fillet; main course rich in omega-3"}
    - {labels: "Classic Caesar salad", asks: "romaine with croutons; a cold leafy lunch; greens with parmesan dressing"}
    - {labels: "Homemade margherita pizza", asks: "dough topped with tomato and mozzarella; a Neapolitan favourite; something for my stone oven to slice and share"}
    - {labels: "Frozen strawberry daiquiri", asks: "a rum cocktail; an icy drink for a party; blended fruit with alcohol"}
    - {labels: "Quick pickled cucumbers", asks: "preserve vegetables in vinegar; make gherkins; something tangy in brine"}
    - {labels: "Crispy fried chicken", asks: "battered drumsticks; southern-style poultry; crunchy wings in buttermilk"}

personal-finance-blog:
  heading: "Money guides; Latest posts"
  role: link
  entries:
    - {labels: "How big should your emergency fund be?", asks: "saving for a rainy day; cash to keep in case I lose my job; months of expenses to set aside"}
    - {labels: "Snowball or avalanche: clearing what you owe", asks: "pay off my debts; which card balance to tackle first; get out of the red"}
    - {labels: "Index funds for beginners", asks: "start investing in shares; passive stock portfolio; cheap market trackers"}
    - {labels: "Rent or buy? Running the numbers", asks: "is owning a home worth it; should I stay a tenant; mortgage versus lease"}
    - {labels: "Five ways to lift your credit score", asks: "look better to lenders; repair my rating; improve my borrowing record"}
    - {labels: "Can you afford to stop work at 55?", asks: "early retirement; is my pension enough; financial independence"}
    - {labels: "Deductions freelancers forget", asks: "lower my tax bill; write-offs for the self-employed; which expenses can a contractor claim"}
    - {labels: "How to ask for a raise", asks: "negotiate my salary; get paid more; talk to my boss about money"}
    - {labels: "Feed a family for less", asks: "cut grocery costs; cheap meal planning; spend less at the supermarket"}
    - {labels: "Do you need a will?", asks: "estate planning; who inherits when I die; leaving assets to my children"}

science-headlines:
  heading: "Science and environment; Discoveries"
  role: link
  entries:
    - {labels: "Giant sauropod unearthed in desert", asks: "the dinosaur find; new fossil bones; palaeontology news"}
    - {labels: "Reefs bleach as oceans warm", asks: "dying coral; marine heatwave damage; climate effects under the sea"}
    - {labels: "Gene therapy restores hearing in children", asks: "a cure for deafness; fixing DNA so kids can hear; treatment for an inherited ear condition"}
    - {labels: "Fusion reactor sets energy record", asks: "power like the sun's; the tokamak milestone; nuclear breakthrough"}
    - {labels: "Crows can count, study finds", asks: "bird intelligence; animals with number sense; clever corvids"}
    - {labels: "Water vapour detected on distant planet", asks: "a possibly habitable world; exoplanet atmosphere; the telescope's find around another star"}
    - {labels: "Enzyme digests plastic in hours", asks: "breaking down bottles; a biological fix for waste; new recycling method"}
    - {labels: "Why deep sleep cements memories", asks: "how rest helps learning; the brain at night; neuroscience of remembering"}
    - {labels: "Lost city mapped beneath jungle", asks: "the archaeology story; ancient ruins found by lidar; a hidden civilisation"}
    - {labels: "Volcano stirs after 800 years", asks: "eruption warning; magma on the move; a dormant mountain wakes"}

travel-blog:
  heading: "Travel stories; Inspiration"
  role: link
  entries:
    - {labels: "48 hours in Lisbon", asks: "a weekend in Portugal; short Iberian city break; two days of trams and custard tarts"}
    - {labels: "How to pack for a month in one bag", asks: "travel light; carry-on only; what clothes to bring"}
    - {labels: "Chasing the northern lights", asks: "see the aurora; night skies in the Arctic; green glow over Lapland"}
    - {labels: "Surviving long flights with a toddler", asks: "flying with small kids; keep a child calm on a plane; tips for parents in the air"}
    - {labels: "A street food tour of Bangkok", asks: "eating in Thailand; where to get pad thai; snacks at an Asian night market"}
    - {labels: "Your first safari", asks: "see lions and elephants; a wildlife trip to Africa; what to expect on a game drive"}
    - {labels: "Europe by sleeper train", asks: "overnight rail journeys; cross the continent without flying; book a couchette"}
    - {labels: "The best reefs for scuba", asks: "where to dive; underwater holidays; swim with turtles and a tank"}
    - {labels: "Trekking to Machu Picchu", asks: "hike in Peru; the Inca trail; walk through the Andes"}
    - {labels: "Going it alone: a solo traveller's guide", asks: "holiday by myself; stay safe without companions; meet people when I've nobody to go with"}

encyclopedia-country:
  heading: "Contents; On this page"
  role: link
  entries:
    - {labels: "Etymology", asks: "where the name comes from; origin of the word; why is it called that"}
    - {labels: "History", asks: "what happened in past centuries; how it gained independence; ancient and medieval periods"}
    - {labels: "Geography", asks: "mountains and rivers; the terrain; which lands it borders"}
    - {labels: "Climate", asks: "average rainfall; how hot are the summers; seasonal temperatures"}
    - {labels: "Government and politics", asks: "who rules it; how parliament is elected; the constitution"}
    - {labels: "Economy", asks: "gross domestic product; main exports; its industries and wealth"}
    - {labels: "Demographics", asks: "how many people live there; ethnic makeup; population growth"}
    - {labels: "Religion", asks: "what faiths are practised; share of Muslims and Christians; what people worship"}
    - {labels: "Cuisine", asks: "traditional dishes; what they eat; national food and drink"}
    - {labels: "Transport", asks: "roads and railways; major airports; how people get around"}
    - {labels: "Military", asks: "the armed forces; size of the army; defence capability"}
    - {labels: "References", asks: "sources cited; check the footnotes; where do these facts come from"}

home-garden-blog:
  heading: "How-to; Home and garden"
  role: link
  entries:
    - {labels: "Fix a dripping tap", asks: "my faucet leaks; replace a washer; water keeps trickling in the sink"}
    - {labels: "When to prune roses", asks: "cut back flowering bushes; right season for trimming thorny shrubs; deadheading advice"}
    - {labels: "Start a compost heap", asks: "turn kitchen scraps into soil; rot down garden waste; use up peelings"}
    - {labels: "Paint a room like a pro", asks: "redecorate my walls; roller and brush technique; give the bedroom a new colour"}
    - {labels: "Get rid of mould for good", asks: "black spots in the bathroom; deal with damp; mildew on the ceiling"}
    - {labels: "Houseplants that love the dark", asks: "greenery for a dim flat; what grows indoors without sun; low-light pot plants"}
    - {labels: "Put up a shelf", asks: "drill brackets into a wall; mount somewhere for books; use plugs and a spirit level"}
    - {labels: "Draught-proof your home", asks: "keep the heat in; cold air comes under the door; seal gaps for winter"}
    - {labels: "Grow tomatoes on a balcony", asks: "vegetables in containers; raise my own salad crop; edible gardening in a small space"}
    - {labels: "Declutter in a weekend", asks: "I have too much stuff; tidy and throw things out; organise a messy house"}
    - {labels: "Revive a patchy lawn", asks: "my grass is dying; reseed bare turf; brown spots in the yard"}

wellness-articles:
  heading: "Living well; Health articles"
  role: link
  entries:
    - {labels: "From the couch to 5K", asks: "start running; jogging plan for beginners; train for my first race"}
    - {labels: "Can't drop off? Try these seven habits", asks: "help with insomnia; fall asleep faster; I lie awake at night"}
    - {labels: "Stretches for desk workers", asks: "my back aches from sitting; loosen a stiff neck; office mobility routine"}
    - {labels: "How much protein do you need?", asks: "daily grams for building muscle; am I eating enough meat and beans; macronutrient targets"}
    - {labels: "A ten-minute guide to meditation", asks: "calm my mind; learn mindfulness; breathing to ease stress"}
    - {labels: "Stubbing it out for good", asks: "quit smoking; give up cigarettes; beat nicotine cravings"}
    - {labels: "What SPF really means", asks: "choose a sunscreen; protect skin from UV; avoid burning at the beach"}
    - {labels: "A month without booze", asks: "cut down on drinking; benefits of going sober; dry January"}
    - {labels: "Making sense of blood pressure readings", asks: "what does 140 over 90 mean; hypertension explained; systolic and diastolic"}
    - {labels: "Coping with hay fever", asks: "pollen makes me sneeze; seasonal allergies; itchy eyes in spring"}

sports-sections:
  heading: "All sports; Choose a sport"
  role: tab
  entries:
    - {labels: "Football; Soccer", asks: "the Premier League table; who scored in the World Cup; transfer news on strikers"}
    - {labels: "Tennis", asks: "results from Wimbledon; grand slam draws; who won in straight sets"}
    - {labels: "Basketball", asks: "the NBA playoffs; dunks and three-pointers; hoops scores"}
    - {labels: "Cricket", asks: "the Test match; wickets and runs; latest from the Ashes"}
    - {labels: "Golf", asks: "the Masters leaderboard; who's under par; birdies on the back nine"}
    - {labels: "Formula 1; Motorsport", asks: "grand prix results; who's on pole; drivers' championship"}
    - {labels: "Cycling", asks: "the Tour de France; who wears the yellow jersey; bike racing"}
    - {labels: "Boxing", asks: "the heavyweight title fight; who got knocked out; tonight's bout"}
    - {labels: "Baseball", asks: "home runs; the World Series; pitching stats"}
    - {labels: "Ice hockey", asks: "the Stanley Cup; scores from the NHL; puck and rink news"}
    - {labels: "Athletics; Track and field", asks: "the 100 metres final; marathon records; long jump and javelin"}

company-blog:
  heading: "Newsroom; From our blog"
  role: link
  entries:
    - {labels: "Announcing our Series B", asks: "how much money they raised; news about investors; the financing post"}
    - {labels: "We're opening an office in Singapore", asks: "expansion into Asia; their new location; growing overseas"}
    - {labels: "An update on last Tuesday's outage", asks: "why the service was down; the apology for downtime; incident explanation"}
    - {labels: "Changes to our pricing", asks: "is it getting more expensive; new subscription costs; what I'll pay from next year"}
    - {labels: "Welcoming our new chief executive", asks: "leadership change; who runs the company now; the CEO appointment"}
    - {labels: "Our path to net zero", asks: "carbon commitments; environmental goals; how they cut emissions"}
    - {labels: "How one retailer halved its support queue", asks: "a customer success story; case study of a shop; real results from a client"}
    - {labels: "Now on iOS and Android", asks: "the mobile app launch; can I use it on my phone; smartphone version announcement"}
    - {labels: "Saying goodbye to Classic", asks: "the old product is being retired; end-of-life notice; when does the legacy edition shut down"}
    - {labels: "Highlights from our annual conference", asks: "recap of the event; what was said in the keynote; catch up on the summit"}
