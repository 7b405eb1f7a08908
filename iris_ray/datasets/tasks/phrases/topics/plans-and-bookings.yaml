# Plans, shipping, payment and booking choices. The phrases are model-written.

subscription-plans:
  heading: "Choose your plan; Pricing"
  role: radio
  entries:
    - {labels: "Free; Basic, $0 forever", asks: "I never want to pay; the no-cost tier; stay on the permanent gratis level"}
    - {labels: "Individual; Personal", asks: "a paid plan just for me; one adult, full features; single-user subscription"}
    - {labels: "Duo; Couples", asks: "for me and my partner; two accounts; a pair living together"}
    - {labels: "Family, up to 6 people", asks: "cover my spouse and kids; the whole household; parents and three children"}
    - {labels: "Student", asks: "I'm at university; discount with a college ID; the rate for undergraduates"}
    - {labels: "Team; Small business", asks: "for our ten-person startup; seats for a few colleagues; a little agency"}
    - {labels: "Enterprise", asks: "we have five thousand employees; need SSO and a custom contract; for a large corporation"}
    - {labels: "Nonprofit", asks: "we're a registered charity; pricing for NGOs; a volunteer organisation's rate"}
    - {labels: "Lifetime licence", asks: "pay once and keep it; no recurring fees after I buy; own it outright"}
    - {labels: "14-day trial", asks: "try premium before committing; test it for two weeks; a short evaluation"}

shipping-methods:
  heading: "Delivery options; Shipping method"
  role: radio
  entries:
    - {labels: "Economy, 5–8 days; Free standard delivery", asks: "cheapest way to have it posted; I'm in no hurry; next week is fine"}
    - {labels: "Next-day delivery; Overnight", asks: "I need it tomorrow; get it here by the following morning; one business day"}
    - {labels: "Same-day courier", asks: "it must come today; within a few hours; bring it this evening"}
    - {labels: "Collect in store; Click and collect", asks: "I'll pick it up at the shop; fetch it from your branch; get it at the counter myself"}
    - {labels: "Parcel locker", asks: "put it in a self-service box; pick up with a code at any hour; an automated pickup point"}
    - {labels: "Saturday delivery", asks: "I'm only home at the weekend; not on a working day; bring it the day after Friday"}
    - {labels: "International shipping", asks: "send it abroad; the recipient is overseas; deliver to another country"}
    - {labels: "White-glove delivery and assembly", asks: "carry it upstairs and build it; have it set up for me; unpack and install the wardrobe"}
    - {labels: "Digital delivery", asks: "just email it; I want a download; nothing physical"}
    - {labels: "Carbon-neutral bike delivery", asks: "the greenest way; lowest emissions; have it pedalled over"}

payment-methods:
  heading: "How would you like to pay?; Payment method"
  role: radio
  entries:
    - {labels: "Credit or debit card", asks: "use my Visa; charge my Mastercard; I'll type the sixteen digits"}
    - {labels: "PayPal", asks: "pay through my PayPal balance; the online account linked to my email; use paypal instead of typing a card"}
    - {labels: "Bank transfer; Wire", asks: "send the money to your IBAN; push funds from my account myself; pay by SWIFT"}
    - {labels: "Cash on delivery", asks: "pay the courier at the door; banknotes when it arrives; settle in person on receipt"}
    - {labels: "Pay in 4 instalments; Buy now, pay later", asks: "spread the cost; split it over several weeks; a quarter now and the rest afterwards"}
    - {labels: "Gift card", asks: "redeem the voucher I got for my birthday; use a present certificate; spend my prepaid store code"}
    - {labels: "Apple Pay", asks: "use my iPhone wallet; confirm with Face ID; pay from my watch"}
    - {labels: "Direct debit", asks: "take it from my bank automatically each month; set up a mandate; let you pull from my account"}
    - {labels: "Cryptocurrency", asks: "pay in bitcoin; use ether; send stablecoins"}
    - {labels: "Loyalty points", asks: "spend my rewards; use the miles I've earned; cash in member credit"}
    - {labels: "Invoice; Purchase order", asks: "bill my company; net 30 terms; our accounts department will settle it"}

flight-extras:
  heading: "Add extras; Customise your trip"
  role: checkbox
  entries:
    - {labels: "Checked bag, 23 kg", asks: "bring a big suitcase; luggage in the hold; more than my carry-on"}
    - {labels: "Extra legroom", asks: "I'm very tall; more space for my knees; an exit row seat"}
    - {labels: "Priority boarding", asks: "get on the plane first; skip the line at the gate; be in the earliest group"}
    - {labels: "Lounge access", asks: "somewhere quiet to wait; relax with drinks before departure; use the airport club"}
    - {labels: "In-flight meal", asks: "food on board; pre-order dinner; I'll be hungry in the air"}
    - {labels: "Onboard Wi-Fi", asks: "internet during the flight; check email in the sky; stay connected while flying"}
    - {labels: "Travel insurance", asks: "cover for medical bills abroad; protect me if I fall ill; a policy for lost belongings"}
    - {labels: "Flexible ticket", asks: "change dates without a fee; my plans may shift; freedom to rebook"}
    - {labels: "Fast-track security", asks: "shorter queue at the scanners; speed through screening; priority lane at the checkpoint"}
    - {labels: "Sports equipment", asks: "take my skis; bring golf clubs; fly with a surfboard"}
    - {labels: "Carbon offset", asks: "compensate for emissions; make the trip greener; fund tree planting"}

hotel-amenities:
  heading: "Facilities; Property amenities"
  role: checkbox
  entries:
    - {labels: "Swimming pool", asks: "I want to do laps; somewhere for a dip; the kids love the water"}
    - {labels: "Free parking", asks: "we're arriving by car; somewhere to leave the vehicle; no garage fee"}
    - {labels: "Breakfast included", asks: "morning meal in the price; a buffet when we wake; eggs and coffee at no extra cost"}
    - {labels: "Pet friendly", asks: "I'm bringing my dog; animals allowed; the cat comes too"}
    - {labels: "Fitness centre; Gym", asks: "I want to work out; treadmills and weights; keep up my training"}
    - {labels: "Airport shuttle", asks: "a ride from the terminal; transfer to my flight; pickup when we land"}
    - {labels: "Kitchenette", asks: "cook our own meals; self-catering; a hob and fridge in the room"}
    - {labels: "Air conditioning", asks: "a cool room; I can't sleep in the heat; climate control"}
    - {labels: "Spa", asks: "get a massage; sauna and treatments; somewhere to be pampered"}
    - {labels: "Step-free access", asks: "I use a wheelchair; no stairs; suitable for limited mobility"}
    - {labels: "Sea view", asks: "overlook the ocean; see the waves from my window; a room facing the water"}
    - {labels: "24-hour front desk", asks: "we arrive at 3 am; reception always staffed; check in after midnight"}

rental-vehicles:
  heading: "Choose a vehicle; Car type"
  role: radio
  entries:
    - {labels: "Economy; Mini", asks: "the cheapest little runabout; easy to park in town; a small budget hatchback"}
    - {labels: "7-seat minivan; People carrier", asks: "room for two adults and five kids; a big family on one trip; three rows of seats"}
    - {labels: "4x4; Off-road SUV", asks: "drive on dirt tracks; all-wheel drive for snow; high ground clearance"}
    - {labels: "Convertible", asks: "drive with the roof down; open-top; a cabriolet"}
    - {labels: "Electric", asks: "no petrol; zero emissions; one I can plug in"}
    - {labels: "Luxury saloon", asks: "impress a client; a premium executive ride; a high-end sedan"}
    - {labels: "Cargo van", asks: "move furniture; enclosed space for boxes; I'm shifting flat"}
    - {labels: "Campervan; Motorhome", asks: "sleep in the vehicle; an RV for a road trip; bed and stove on wheels"}
    - {labels: "Pickup truck", asks: "an open bed at the back; haul gravel; something with a tailgate and tray"}
    - {labels: "Scooter", asks: "two wheels; a moped; zip around with a helmet"}

admission-tickets:
  heading: "Tickets; Select ticket type"
  role: option
  entries:
    - {labels: "Adult", asks: "a regular entry for a forty-year-old; full price for one grown-up; standard admission with no concession"}
    - {labels: "Child (3–15)", asks: "for my eight-year-old; a kid's entry; my son is in primary school"}
    - {labels: "Infant (under 3)", asks: "for the baby; she's eighteen months; a newborn in a pram"}
    - {labels: "Senior (65+)", asks: "I'm a pensioner; for my seventy-year-old father; retiree rate"}
    - {labels: "Student", asks: "I have a university card; college concession; undergraduate price"}
    - {labels: "Family (2 adults + 2 children)", asks: "one ticket for us and both kids; parents with a son and daughter; household bundle"}
    - {labels: "Group (10 or more)", asks: "we're a party of twenty; a coach tour; bulk rate for our club"}
    - {labels: "Annual pass", asks: "come as often as I like all year; season membership; unlimited visits"}
    - {labels: "Carer; Companion", asks: "I'm assisting a disabled visitor; entry for a support worker; her personal aide"}
    - {labels: "VIP experience", asks: "go behind the scenes; the most exclusive package; premium treatment with a private guide"}

dietary-choices:
  heading: "Dietary requirements; Special meals"
  role: checkbox
  entries:
    - {labels: "Vegetarian", asks: "no meat or fish but cheese is fine; I eat eggs and milk but no flesh; lacto-ovo"}
    - {labels: "Vegan", asks: "no animal products at all; fully plant-based; not even honey"}
    - {labels: "Gluten-free", asks: "I'm coeliac; no wheat; can't have barley or rye"}
    - {labels: "Dairy-free", asks: "lactose intolerant; milk upsets me; hold the cream and butter"}
    - {labels: "Nut-free", asks: "allergic to almonds; no cashews or walnuts; peanuts are dangerous for me"}
    - {labels: "Halal", asks: "I'm Muslim; prepared under Islamic rules; zabiha meat only"}
    - {labels: "Kosher", asks: "I keep Jewish dietary law; rabbinically supervised; follows kashrut"}
    - {labels: "Low sodium", asks: "go easy on the salt; for my high blood pressure; unsalted food"}
    - {labels: "Diabetic", asks: "I must watch my blood sugar; suitable for someone on insulin; controlled glucose"}
    - {labels: "No shellfish", asks: "allergic to prawns; crab makes me ill; leave out lobster and shrimp"}

salon-services:
  heading: "Book a treatment; Services"
  role: option
  entries:
    - {labels: "Cut and finish", asks: "get my hair trimmed; a few inches off; a new bob"}
    - {labels: "Colour; Highlights", asks: "go blonde; cover my greys; dye my roots"}
    - {labels: "Manicure", asks: "get my fingernails done; gel polish for my hands; tidy my cuticles and fingertips"}
    - {labels: "Pedicure", asks: "paint my toenails; pamper my feet; smooth my heels"}
    - {labels: "Facial", asks: "deep clean my pores; a treatment for my complexion; mask and exfoliation"}
    - {labels: "Deep tissue massage", asks: "work out knots in my back; sore muscles; a firm rub-down"}
    - {labels: "Waxing", asks: "remove leg hair; smooth underarms; strip away body hair"}
    - {labels: "Beard trim and shave", asks: "tidy my facial hair; hot towel and razor; shape my moustache"}
    - {labels: "Lash extensions", asks: "longer eyelashes; fuller look without mascara; a set of individual falsies"}
    - {labels: "Spray tan", asks: "look bronzed; a sun-kissed glow; fake a holiday colour"}

charity-ways-to-help:
  heading: "Get involved; Support us"
  role: link
  entries:
    - {labels: "Make a one-off donation", asks: "give fifty dollars now; a single gift; contribute just this once"}
    - {labels: "Give monthly", asks: "become a regular donor; a recurring contribution; ten pounds every payday"}
    - {labels: "Volunteer", asks: "offer my time; lend a hand on weekends; unpaid work with you"}
    - {labels: "Fundraise for us", asks: "run a marathon for sponsorship; hold a bake sale; collect money from friends"}
    - {labels: "Leave a legacy", asks: "a gift in my will; make a bequest; help after I'm gone"}
    - {labels: "Donate goods", asks: "drop off old clothes; give away furniture; I have tins for the food bank"}
    - {labels: "Corporate partnerships", asks: "my company wants to help; business sponsorship; team up with our firm"}
    - {labels: "Sign the petition", asks: "add my name to the campaign; pressure the government; back the call for a new law"}
    - {labels: "Give in memory", asks: "honour my late mother; a funeral collection; tribute to someone who died"}
    - {labels: "Where your money goes", asks: "how are donations spent; share used on overheads; see the impact of my gift"}
