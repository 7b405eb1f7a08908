# Plain classification, where each ask is the text to classify. The phrases are model-written.

ticket-routing:
  heading: "Support queue; Route to team"
  role: none
  entries:
    - {labels: "Billing; Payments and invoices", asks: "I was charged twice this month; the amount on my statement is wrong; please put our VAT number on the receipt"}
    - {labels: "Account access; Login problems", asks: "I'm locked out; the reset link never arrives; lost the phone with my authenticator"}
    - {labels: "Bug report", asks: "the app crashes when I open a photo; saving gives a blank screen; totals on the chart are off since the update"}
    - {labels: "Feature request", asks: "it would be great to have a dark theme; could you add calendar sync; I wish I could export to slides"}
    - {labels: "Shipping; Delivery", asks: "my parcel is a week late; tracking hasn't moved; the courier left it at the wrong house"}
    - {labels: "Returns and exchanges", asks: "these shoes are too small, can I swap them; I'd like to send it back; wrong colour, I need the blue instead"}
    - {labels: "Sales enquiry", asks: "we'd like a quote for 300 seats; can someone give us a demo; do you offer volume pricing"}
    - {labels: "Cancellation", asks: "please end my subscription; we won't be renewing; I want to stop the service"}
    - {labels: "Privacy request; Data protection", asks: "erase everything you hold on me; send a copy of my personal information; who do you share my details with"}
    - {labels: "Abuse report", asks: "another user is threatening me; this profile keeps posting spam; someone is harassing our members"}
    - {labels: "Praise; Compliment", asks: "your agent was wonderful; just wanted to say I love the product; best service I've had in years"}

it-helpdesk:
  heading: "IT ticket category"
  role: none
  entries:
    - {labels: "Hardware", asks: "my laptop screen is cracked; the keyboard has dead keys; the fan is grinding"}
    - {labels: "Network; VPN and Wi-Fi", asks: "I can't reach the intranet from home; the wireless drops every hour; no connection at my desk"}
    - {labels: "Email", asks: "messages are stuck in my outbox; my mailbox is full; clients say their mail bounces"}
    - {labels: "Printing", asks: "the copier on floor two is jammed; we're out of toner; my job never comes out"}
    - {labels: "Software installation", asks: "I need Photoshop on my machine; please set up Python for me; can I get the newer Office"}
    - {labels: "Password reset", asks: "I forgot my login; my credentials expired over the holiday; too many wrong attempts and now I'm locked"}
    - {labels: "Permissions; Access request", asks: "I can't open the finance folder; add me to the shared drive; need admin rights on the wiki"}
    - {labels: "Security incident", asks: "I clicked a suspicious link; my files are encrypted with a ransom note; the antivirus found a trojan"}
    - {labels: "New starter; Onboarding", asks: "a hire joins on Monday and needs everything; prepare accounts for our intern; set up a colleague's first day"}
    - {labels: "Meeting rooms; Audio-visual", asks: "the boardroom projector shows nothing; conference speakers echo; the wall screen won't pair"}

assistant-intents:
  heading: "User intent"
  role: none
  entries:
    - {labels: "set_alarm; Alarm", asks: "wake me at six; I need to be up by 7:30; ring at dawn tomorrow"}
    - {labels: "get_weather; Weather", asks: "do I need an umbrella; how hot is it outside; will it snow this weekend"}
    - {labels: "play_music; Music", asks: "put on some jazz; I want to hear my workout playlist; shuffle that album"}
    - {labels: "navigate; Directions", asks: "take me home; fastest way to the airport; how do I get to the station"}
    - {labels: "send_message; Messaging", asks: "text mum that I'm late; tell my brother I'm outside; write to the group that dinner's ready"}
    - {labels: "make_call; Phone call", asks: "ring the dentist; dial my office; get dad on the line"}
    - {labels: "smart_home; Home control", asks: "dim the bedroom lights; lock the front door; turn the heating up"}
    - {labels: "shopping_list; Add to list", asks: "we're out of milk; remember to buy eggs; put rice on the groceries"}
    - {labels: "translate; Translation", asks: "how do you say cat in German; what does gracias mean; good morning in Japanese"}
    - {labels: "calculate; Arithmetic", asks: "what's 15 percent of 80; twelve times nine; divide 144 by six"}
    - {labels: "calendar_event; Scheduling", asks: "book lunch with the team on Friday; put the review in my diary at three; move my meeting to Monday"}
    - {labels: "tell_joke; Humour", asks: "make me laugh; say something funny; know any puns"}

banking-intents:
  heading: "Customer intent"
  role: none
  entries:
    - {labels: "check_balance", asks: "how much do I have; what's left in my account; am I in the red"}
    - {labels: "lost_or_stolen_card", asks: "my wallet was taken; I can't find my Visa anywhere; a pickpocket got my purse"}
    - {labels: "card_declined", asks: "the shop refused my payment; it won't go through at the till; my purchase was rejected"}
    - {labels: "card_delivery", asks: "when will the new one come in the post; still waiting for my replacement; has my plastic been mailed"}
    - {labels: "unrecognised_charge", asks: "I never bought this; who is this merchant on my statement; someone is spending my money"}
    - {labels: "transfer_pending", asks: "the money I sent hasn't arrived; my landlord still hasn't received the wire; how long until it reaches her"}
    - {labels: "atm_problem", asks: "the machine swallowed my card; it gave me fewer notes than I asked for; the cashpoint dispensed nothing"}
    - {labels: "exchange_rate", asks: "how many yen for a dollar; what conversion do you apply; what's the euro at today"}
    - {labels: "update_details", asks: "I've moved house; my surname changed; here's my new phone number"}
    - {labels: "close_account", asks: "I'm leaving this bank; shut it all down; I no longer want to be a customer"}
    - {labels: "loan_enquiry", asks: "can I borrow five thousand; what APR would I get; I need finance for a kitchen"}

news-topics:
  heading: "Topic of the text"
  role: none
  entries:
    - {labels: "Politics", asks: "the senate passed the bill by two votes; opposition parties demand an early election; the governor vetoed the measure"}
    - {labels: "Sports", asks: "she equalised in the ninetieth minute; the champion retired injured in the second set; a late home run sealed the series"}
    - {labels: "Business; Finance", asks: "shares fell after weak earnings; the two retailers agreed to merge; quarterly profit beat forecasts"}
    - {labels: "Technology", asks: "the new phone has a folding screen; a software update adds on-device AI; developers get a faster chip"}
    - {labels: "Health", asks: "flu cases are rising in care homes; the drug lowered cholesterol; doctors urge earlier screening"}
    - {labels: "Entertainment", asks: "the sequel topped the box office; the singer announced a world tour; the sitcom returns for a fifth season"}
    - {labels: "Environment", asks: "glaciers are shrinking faster; logging threatens the rainforest; river pollution has doubled"}
    - {labels: "Crime", asks: "two men were arrested after the robbery; detectives are hunting an arsonist; the gang smuggled stolen cars"}
    - {labels: "Education", asks: "exam pass rates improved; class sizes keep growing; universities revise the curriculum"}
    - {labels: "Travel", asks: "ten islands to visit this summer; the resort reopens to tourists; where to stay in Kyoto"}
    - {labels: "Space", asks: "the rocket reached orbit; a rover drilled into Martian rock; astronauts left the station"}
    - {labels: "Religion", asks: "pilgrims gathered for the holy festival; bishops met to debate doctrine; a new mosque opened for prayers"}

document-types:
  heading: "Kind of document"
  role: none
  entries:
    - {labels: "Invoice", asks: "amount due within 30 days, total 1,240.00; bill to, quantity, unit price, subtotal; please remit payment by the date shown"}
    - {labels: "Résumé; CV", asks: "five years of experience in marketing, fluent in French; education, skills, employment history; led a team of six, references on request"}
    - {labels: "Contract", asks: "the parties hereby agree as follows; either side may terminate with written notice; governed by the laws of the state"}
    - {labels: "Recipe", asks: "whisk the eggs and fold in the flour; simmer for twenty minutes, serves four; preheat the oven to 180"}
    - {labels: "Research paper", asks: "we propose a method and evaluate it on three data sets; results were significant at p < 0.05; prior work has overlooked this effect"}
    - {labels: "Meeting minutes", asks: "present: the chair and four members; the motion was carried, action on the treasurer; apologies were received and the last notes approved"}
    - {labels: "Clinical note", asks: "patient presents with fever and cough; no known allergies, pulse 88; plan: start antibiotics and review"}
    - {labels: "User manual", asks: "press and hold the button for three seconds; insert the batteries as shown; do not immerse the unit in water"}
    - {labels: "Advertisement", asks: "hurry, half price this weekend only; the smoothest shave you'll ever have; buy one and get one free"}
    - {labels: "Poem", asks: "the moon lets fall her silver thread; o wind that wanders through my grief; and all the hills lay dreaming, dark and deep"}
    - {labels: "Weather forecast", asks: "scattered showers clearing by noon; highs of 24 with a light westerly; frost is likely overnight"}

emotions:
  heading: "Emotion expressed; Sentiment"
  role: none
  entries:
    - {labels: "Joy; Happiness", asks: "this is the best day of my life; I can't stop smiling; we're over the moon"}
    - {labels: "Sadness", asks: "I miss her so much it hurts; I cried all evening; everything feels empty now"}
    - {labels: "Anger", asks: "how dare they treat me like that; I'm absolutely livid; this makes my blood boil"}
    - {labels: "Fear", asks: "I heard footsteps and froze; I'm terrified of what comes next; my hands shake at the thought of the flight"}
    - {labels: "Surprise", asks: "wow, I never saw that coming; wait, they did what; you could have knocked me over with a feather"}
    - {labels: "Disgust", asks: "that smell makes me gag; there was a hair in the soup, yuck; how revolting"}
    - {labels: "Gratitude", asks: "thank you for everything; I owe you one; so kind of you to help"}
    - {labels: "Confusion", asks: "I don't get it; none of this makes sense; which one am I meant to use"}
    - {labels: "Boredom", asks: "this is dragging on forever; nothing to do, yawn; I keep watching the clock"}
    - {labels: "Guilt; Remorse", asks: "it was all my fault; I should never have said that; I feel awful for lying"}
    - {labels: "Neutral", asks: "the meeting is at three; the box contains two cables; it opens on weekdays"}

review-sentiment:
  heading: "What the review says; Aspect and sentiment"
  role: none
  entries:
    - {labels: "Food: positive", asks: "the risotto was divine; every bite was delicious; best steak I've tasted"}
    - {labels: "Food: negative", asks: "the chicken was dry and bland; my soup came cold; soggy, greasy and inedible"}
    - {labels: "Service: positive", asks: "our waiter was so attentive; staff couldn't have been kinder; they looked after us beautifully"}
    - {labels: "Service: negative", asks: "the server ignored us; the hostess was rude; nobody came to take our order"}
    - {labels: "Price: positive", asks: "a real bargain; great value for what you get; surprisingly cheap"}
    - {labels: "Price: negative", asks: "what a rip-off; far too expensive; the bill made me wince"}
    - {labels: "Atmosphere: positive", asks: "cosy room with candlelight; lovely decor and soft music; such a charming setting"}
    - {labels: "Atmosphere: negative", asks: "so loud we couldn't talk; cramped and gloomy; it felt like a bus station"}
    - {labels: "Cleanliness: positive", asks: "everything was spotless; immaculate restrooms; you could eat off the floor"}
    - {labels: "Cleanliness: negative", asks: "sticky tables and dirty forks; we saw a cockroach; the toilets were filthy"}

languages:
  heading: "Language of the text"
  role: none
  entries:
    - {labels: "English", asks: "where is the nearest station; the children are playing outside; thanks very much for your help"}
    - {labels: "French", asks: "où se trouve la gare; je voudrais un café, s'il vous plaît; il fait très beau aujourd'hui"}
    - {labels: "Spanish", asks: "dónde está la estación; muchas gracias por tu ayuda; los niños están jugando en la calle"}
    - {labels: "German", asks: "wo ist der Bahnhof; ich habe heute keine Zeit; vielen Dank für Ihre Hilfe"}
    - {labels: "Italian", asks: "dov'è la stazione; vorrei un bicchiere d'acqua; oggi fa molto caldo"}
    - {labels: "Portuguese", asks: "onde fica a estação; muito obrigado pela ajuda; eu não sei o que você quer"}
    - {labels: "Dutch", asks: "waar is het station; ik heb vandaag geen tijd; hartelijk bedankt voor je hulp"}
    - {labels: "Swedish", asks: "var ligger stationen; jag förstår inte; tack så mycket för hjälpen"}
    - {labels: "Polish", asks: "gdzie jest dworzec; dziękuję bardzo za pomoc; nie mam dzisiaj czasu"}
    - {labels: "Turkish", asks: "istasyon nerede; çok teşekkür ederim; bugün hava çok güzel"}
    - {labels: "Russian", asks: "где находится вокзал; большое спасибо за помощь; я не понимаю"}
    - {labels: "Indonesian", asks: "di mana stasiun kereta; terima kasih banyak; saya tidak mengerti"}

animals:
  heading: "Which animal"
  role: none
  entries:
    - {labels: "Elephant", asks: "it has a trunk and tusks; the largest on land; grey giant with flapping ears"}
    - {labels: "Penguin", asks: "a flightless bird of Antarctica; waddles on ice in black and white; the male keeps the egg on his feet"}
    - {labels: "Bee", asks: "it makes honey; lives in a hive; buzzing pollinator with a sting"}
    - {labels: "Octopus", asks: "eight arms and three hearts; squirts ink to escape; a clever mollusc with suckers"}
    - {labels: "Giraffe", asks: "the very long neck; tallest on the savanna; browses the tops of acacias"}
    - {labels: "Kangaroo", asks: "carries its young in a pouch; hops across the outback; mother of a joey"}
    - {labels: "Owl", asks: "hoots at night; a bird that swivels its head; silent feathered hunter of mice"}
    - {labels: "Camel", asks: "stores fat in a hump; ship of the desert; carries loads over dunes"}
    - {labels: "Frog", asks: "starts life as a tadpole; croaks by the pond; a leaping amphibian"}
    - {labels: "Spider", asks: "spins a web; eight legs and silk; an arachnid that traps flies"}
    - {labels: "Cow", asks: "gives us milk; moos in the pasture; farm animal raised for beef"}
    - {labels: "Shark", asks: "ocean predator with rows of teeth; a fin cutting the surface; great white or hammerhead"}

food-groups:
  heading: "Kind of food"
  role: none
  entries:
    - {labels: "Fruit", asks: "a ripe mango; peaches and plums; a bunch of grapes"}
    - {labels: "Vegetables", asks: "steamed broccoli; carrots and parsnips; a head of cabbage"}
    - {labels: "Grains; Cereals", asks: "brown rice; rolled oats; pearl barley"}
    - {labels: "Dairy", asks: "a wedge of brie; plain yoghurt; a glass of milk"}
    - {labels: "Meat", asks: "lamb chops; smoked ham; a sirloin steak"}
    - {labels: "Seafood", asks: "grilled sardines; a dozen oysters; king prawns"}
    - {labels: "Legumes; Pulses", asks: "red lentils; chickpeas; kidney beans"}
    - {labels: "Nuts and seeds", asks: "roasted almonds; a handful of pistachios; chia and flax"}
    - {labels: "Herbs and spices", asks: "ground cumin; fresh basil; a cinnamon stick"}
    - {labels: "Sweets; Confectionery", asks: "toffee; gummy bears; a lollipop"}
    - {labels: "Beverages", asks: "green tea; a can of cola; sparkling water"}

tools-by-use:
  heading: "Which tool"
  role: none
  entries:
    - {labels: "Hammer", asks: "drive a nail; knock a peg in; pound a tack into the wall"}
    - {labels: "Screwdriver", asks: "tighten a Phillips head; undo the battery cover's tiny fasteners; turn a slotted fixing"}
    - {labels: "Saw", asks: "cut a plank in two; shorten a board; get through a thick piece of timber"}
    - {labels: "Drill", asks: "make a hole in brick; bore through wood; prepare the wall for a plug"}
    - {labels: "Wrench; Spanner", asks: "loosen a nut; tighten a hex bolt; undo a pipe fitting"}
    - {labels: "Tape measure", asks: "find how wide the room is; check the length of a sofa; see if it's two metres"}
    - {labels: "Spirit level", asks: "check the shelf is horizontal; is this post plumb; hang a picture straight"}
    - {labels: "Sandpaper", asks: "smooth a rough edge; rub off old varnish; get rid of splinters"}
    - {labels: "Shovel; Spade", asks: "dig a trench; move a pile of soil; clear snow from the path"}
    - {labels: "Ladder", asks: "reach the gutter; get up to the ceiling; climb onto the roof"}
    - {labels: "Plunger", asks: "unblock the toilet; clear a clogged sink; free a drain by suction"}
    - {labels: "Multimeter", asks: "test a voltage; check a wire for continuity; measure resistance"}

agent-tools:
  heading: "Available tools; Function to call"
  role: none
  entries:
    - {labels: "web_search", asks: "what happened in the news today; look up reviews of this blender online; find the museum's website"}
    - {labels: "calculator", asks: "what is 389 times 47; square root of 2025; work out 18% of 64"}
    - {labels: "send_email", asks: "write to the client with the proposal; mail my boss that I'm ill; reply to the supplier's message"}
    - {labels: "create_calendar_event", asks: "set up a meeting on Thursday at ten; block out Friday afternoon; schedule a call with the team"}
    - {labels: "query_database", asks: "how many orders are in the sales table; list customers who joined in May; run this select statement"}
    - {labels: "run_code", asks: "execute this Python snippet; see what the script prints; try my function on these inputs"}
    - {labels: "generate_image", asks: "draw a fox in watercolour; make me a logo; a picture of a castle at dusk"}
    - {labels: "transcribe_audio", asks: "turn this recording into text; write out what's said in the voicemail; type up the interview tape"}
    - {labels: "read_file", asks: "open notes.txt; show what's in the config on disk; load the report from my folder"}
    - {labels: "convert_currency", asks: "how much is 50 euros in yen; change these dollars to pounds; price in pesos please"}
    - {labels: "track_package", asks: "where's my parcel; has the shipment left the depot; status of consignment 4471"}

expense-categories:
  heading: "Expense category"
  role: none
  entries:
    - {labels: "Airfare", asks: "return flight to Chicago; economy seat to the conference; plane ticket and bag fee"}
    - {labels: "Lodging", asks: "three nights at a hotel; motel on the way; guesthouse stay"}
    - {labels: "Meals", asks: "lunch with a client; dinner at the steakhouse; sandwich and coffee"}
    - {labels: "Ground transport", asks: "taxi from the airport; metro ticket; cab to the hotel"}
    - {labels: "Fuel", asks: "forty litres of diesel; filled the tank; petrol station"}
    - {labels: "Office supplies", asks: "pens and sticky notes; two reams of paper; envelopes and staples"}
    - {labels: "Software subscriptions", asks: "monthly design app licence; annual CRM seats; video meeting plan renewal"}
    - {labels: "Advertising", asks: "sponsored search campaign; billboard rental; promoted social posts"}
    - {labels: "Training", asks: "online course fee; certification exam; leadership workshop"}
    - {labels: "Utilities", asks: "electricity for March; the water bill; gas for heating the office"}
    - {labels: "Professional fees", asks: "lawyer's retainer; the annual audit; tax adviser's hours"}

professions:
  heading: "Who to call; Occupation"
  role: none
  entries:
    - {labels: "Plumber", asks: "a pipe burst under the sink; the toilet won't stop running; no water pressure in the shower"}
    - {labels: "Electrician", asks: "the fuse keeps tripping; sparks from a socket; rewire the kitchen"}
    - {labels: "Dentist", asks: "my molar aches; a filling fell out; bleeding gums"}
    - {labels: "Veterinarian", asks: "my dog is limping; the cat won't eat; our rabbit needs its shots"}
    - {labels: "Lawyer", asks: "I'm being sued; review this lease before I sign; I want a divorce"}
    - {labels: "Accountant", asks: "prepare my tax return; sort out the company's books; which costs can I deduct"}
    - {labels: "Mechanic", asks: "the engine is knocking; my clutch slips; a warning light on the dashboard"}
    - {labels: "Locksmith", asks: "I'm shut out of my flat; the key snapped in the door; open a jammed safe"}
    - {labels: "Optician", asks: "I need new glasses; road signs look blurry; fit me for contact lenses"}
    - {labels: "Tailor", asks: "take in this jacket; hem my trousers; make a suit to measure"}
    - {labels: "Photographer", asks: "take pictures at our wedding; I need headshots; a family portrait session"}

programming-languages:
  heading: "Language of the snippet"
  role: none
  entries:
    - {labels: "Python", asks: "def greet(name): return name.title(); import numpy as np; for i in range(10): print(i)"}
    - {labels: "JavaScript", asks: "const el = document.querySelector('#app'); console.log(items.map(x => x.id)); fetch(url).then(r => r.json())"}
    - {labels: "SQL", asks: "select name from users where age > 30; insert into orders values (1, 'pen'); group by country having count(*) > 5"}
    - {labels: "HTML", asks: "<div class=\"card\"><p>Hello</p></div>; <a href=\"/about\">About</a>; <ul><li>One</li></ul>"}
    - {labels: "CSS", asks: ".card { margin: 0 auto }; a:hover { color: red }; @media (max-width: 600px)"}
    - {labels: "Shell; Bash", asks: "ls -la /var/log; chmod +x run.sh && ./run.sh; export PATH=$HOME/bin:$PATH"}
    - {labels: "Rust", asks: "fn main() { let mut v = Vec::new() }; impl Display for Point; match r { Ok(x) => x, Err(e) => panic!() }"}
    - {labels: "Go", asks: "func main() { fmt.Println(\"hi\") }; if err != nil { return err }; ch := make(chan int)"}
    - {labels: "Java", asks: "public static void main(String[] args); private final List<String> names = new ArrayList<>(); class Dog extends Animal implements Serializable"}
    - {labels: "LaTeX", asks: "\\begin{equation}; \\frac{a}{b} + \\sqrt{x}; \\usepackage{graphicx}"}

question-answer-types:
  heading: "What the question asks for"
  role: none
  entries:
    - {labels: "Person", asks: "who painted this; which author wrote the novel; who invented the telephone"}
    - {labels: "Place; Location", asks: "where is the tallest waterfall; which city hosts the festival; in what country is the Sahara's highest peak"}
    - {labels: "Date or time", asks: "when did the war end; what year was it built; at what hour does it open"}
    - {labels: "Count; Quantity", asks: "how many moons has Mars; what's the number of players in a team; how many eggs in a dozen"}
    - {labels: "Price", asks: "how much does a ticket cost; what do they charge; what's the fee"}
    - {labels: "Reason; Cause", asks: "why is the sky blue; what made the bridge collapse; how come cats purr"}
    - {labels: "Definition", asks: "what is entropy; meaning of ubiquitous; what does a tariff refer to"}
    - {labels: "Procedure; Instructions", asks: "how do I tie a bowline; steps to change a tyre; what's the way to cook rice"}
    - {labels: "Distance", asks: "how far is the moon; miles between the two towns; how long a walk in kilometres"}
    - {labels: "Yes or no", asks: "is a tomato a fruit; can penguins fly; does it contain nuts"}

inbox-sorting:
  heading: "Mail folder; Kind of email"
  role: none
  entries:
    - {labels: "Receipts", asks: "thanks for your purchase, total 24.99; we've received your payment; here's proof of your transaction"}
    - {labels: "Shipping updates", asks: "your parcel is out for delivery; it has left our warehouse; the driver is three stops away"}
    - {labels: "Promotions", asks: "forty percent off ends tonight; exclusive deals just for you; our spring sale starts now"}
    - {labels: "Travel", asks: "your boarding pass is attached; hotel stay confirmed for 3 May; gate change for your flight"}
    - {labels: "Security notices", asks: "new sign-in from an unknown device; your verification code is 481920; your password was changed"}
    - {labels: "Social", asks: "someone liked your photo; you have a new friend request; three people viewed your profile"}
    - {labels: "Meeting invitations", asks: "are you free Tuesday at two for a sync; please accept the planning call; invite: quarterly review, room 4"}
    - {labels: "Recruiting", asks: "we'd like to interview you; your background fits a role I'm filling; we're pleased to offer you the position"}
    - {labels: "Scam; Phishing", asks: "you've won a lottery you never entered; a prince needs your bank details; send gift cards urgently to unlock your inheritance"}
    - {labels: "Personal", asks: "grandma says hello, come for dinner on Sunday; loved seeing you and the kids; happy birthday, old friend"}
    - {labels: "Newsletters", asks: "this week's five best reads; issue 112 of our monthly roundup; your morning briefing"}

film-genres:
  heading: "Genre of the plot"
  role: none
  entries:
    - {labels: "Horror", asks: "something in the cellar is killing the guests; a cursed doll torments a family; the dead claw out of their graves"}
    - {labels: "Comedy", asks: "two bumbling roommates fake a job with hilarious results; a farce of mixed-up suitcases; gags pile up at a disastrous office party"}
    - {labels: "Romance", asks: "strangers fall in love on a train; childhood sweethearts meet again; she must choose between two suitors"}
    - {labels: "Science fiction", asks: "colonists wake on a starship; an android questions its makers; a physicist travels to the year 3000"}
    - {labels: "Western", asks: "a sheriff faces outlaws at noon; cowboys drive cattle across the frontier; a gunslinger rides into town"}
    - {labels: "War", asks: "a platoon holds the beach under fire; life in the trenches; bomber crews fly their last mission"}
    - {labels: "Mystery", asks: "a detective questions the guests about the poisoning; who killed the heiress; clues point to a locked room"}
    - {labels: "Fantasy", asks: "a farm girl learns sorcery; elves and dwarves seek a magic sword; a dragon guards the kingdom"}
    - {labels: "Documentary", asks: "real footage follows migrating whales; interviews with actual survivors; a factual look at the food industry"}
    - {labels: "Musical", asks: "the cast bursts into song and dance; show tunes tell a chorus girl's rise; a story sung from start to finish"}
    - {labels: "Sports drama", asks: "an ageing boxer gets one last bout; a coach leads misfits to the finals; a sprinter trains for the Olympics"}

dialogue-acts:
  heading: "What the speaker is doing"
  role: none
  entries:
    - {labels: "Greeting", asks: "hi there; good morning; hey, nice to see you"}
    - {labels: "Farewell", asks: "see you later; bye for now; good night, take care"}
    - {labels: "Thanks", asks: "much appreciated; cheers for that; that's very kind of you"}
    - {labels: "Apology", asks: "sorry I'm late; my mistake, forgive me; I didn't mean to upset you"}
    - {labels: "Agreement", asks: "yes, exactly; sounds good to me; you're quite right"}
    - {labels: "Refusal", asks: "no, I won't; I'd rather not; count me out"}
    - {labels: "Asking for repetition", asks: "pardon, what was that; could you say it again; I didn't catch the last part"}
    - {labels: "Offer", asks: "shall I carry that for you; would you like some tea; I can give you a lift"}
    - {labels: "Warning", asks: "watch out for the step; careful, it's hot; don't touch that wire"}
    - {labels: "Congratulation", asks: "well done on the promotion; bravo, you earned it; so proud you passed"}
    - {labels: "Asking for a human", asks: "let me talk to a real person; get me an agent; I don't want a bot"}

insurance-claim-types:
  heading: "Type of claim"
  role: none
  entries:
    - {labels: "Vehicle collision", asks: "I was rear-ended at the lights; a van hit my door at the junction; I reversed into a post"}
    - {labels: "Theft", asks: "burglars took the television; my bike was stolen; someone snatched my laptop"}
    - {labels: "Water damage", asks: "a pipe burst and soaked the ceiling; the washing machine flooded the kitchen; the bath overflowed"}
    - {labels: "Fire", asks: "the pan went up in flames; smoke ruined the bedroom; the garage burned down"}
    - {labels: "Storm", asks: "wind tore tiles off the roof; hail smashed the skylight; a gale blew the fence over"}
    - {labels: "Medical", asks: "I needed an operation on my knee; two nights in hospital; bills for physiotherapy"}
    - {labels: "Trip cancellation", asks: "we had to call off the holiday; the tour operator went bust before we left; couldn't go and the hotel won't refund"}
    - {labels: "Pet", asks: "the vet removed a sock from our dog; my cat needs surgery; treatment for the puppy's ear"}
    - {labels: "Liability", asks: "a visitor tripped on my step and is suing; my son broke the neighbour's window; a customer blames us for her injury"}
    - {labels: "Vandalism", asks: "graffiti all over our shutters; someone keyed my car on purpose; youths wrecked the garden wall for fun"}
