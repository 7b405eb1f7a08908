# Sites of universities, hospitals, cities, banks, airlines, restaurants, estate agents and employers. The phrases are model-written.

university-site:
  heading: "University; Information for students"
  role: link
  entries:
    - {labels: "Admissions; How to apply", asks: "entry requirements; I want to study here next year; application deadline"}
    - {labels: "Tuition and Fees", asks: "how much does a degree cost; price per semester; what will I be charged"}
    - {labels: "Scholarships and Financial Aid", asks: "help paying for my studies; grants and bursaries; funding for low-income applicants"}
    - {labels: "Course Catalog", asks: "which classes are offered; module descriptions; browse subjects"}
    - {labels: "Housing; Accommodation", asks: "live in a dorm; halls of residence; a room on campus"}
    - {labels: "Library", asks: "borrow a book; access journals; find a quiet study desk"}
    - {labels: "Academic Calendar; Term dates", asks: "when does the semester start; dates of spring break; last day of classes"}
    - {labels: "Registrar; Transcripts", asks: "get an official record of my grades; proof of enrolment; send my marks to an employer"}
    - {labels: "Career Services", asks: "help finding an internship; have my CV checked; jobs after graduation"}
    - {labels: "Study Abroad", asks: "spend a semester overseas; exchange programmes; a year at a foreign partner"}
    - {labels: "Alumni", asks: "I graduated ten years ago; class reunions; network of former students"}
    - {labels: "Counselling; Student wellbeing", asks: "I feel overwhelmed; talk to a therapist; mental health support"}

academic-departments:
  heading: "Departments; Schools and faculties"
  role: link
  entries:
    - {labels: "Computer Science", asks: "study algorithms; learn programming; a degree in software"}
    - {labels: "Law", asks: "become a solicitor; study contracts and torts; train as an attorney"}
    - {labels: "Medicine", asks: "become a doctor; clinical training; study to be a surgeon"}
    - {labels: "Economics", asks: "inflation and markets; micro and macro; study supply and demand"}
    - {labels: "Psychology", asks: "how the mind works; human behaviour; study cognition and emotion"}
    - {labels: "Civil Engineering", asks: "design bridges; roads and dams; structural analysis"}
    - {labels: "Chemistry", asks: "molecules and reactions; organic synthesis; work with the periodic table"}
    - {labels: "Philosophy", asks: "ethics and logic; the nature of knowledge; study metaphysics"}
    - {labels: "Linguistics", asks: "the science of language; phonetics and syntax; how grammar evolves"}
    - {labels: "Music", asks: "composition and performance; study the violin; conservatoire training"}
    - {labels: "Education", asks: "become a teacher; pedagogy; train for the classroom"}
    - {labels: "Earth Sciences; Geology", asks: "rocks and minerals; study earthquakes; plate tectonics"}

hospital-departments:
  heading: "Our specialties; Departments and clinics"
  role: link
  entries:
    - {labels: "Cardiology", asks: "a heart specialist; follow up on palpitations; get an ECG"}
    - {labels: "Dermatology", asks: "a rash that won't clear; have a mole checked; skin doctor"}
    - {labels: "Orthopaedics", asks: "knee replacement; care for a broken bone; joint surgeon"}
    - {labels: "Paediatrics", asks: "a doctor for my child; the kids' ward; care for a sick toddler"}
    - {labels: "Oncology", asks: "cancer treatment; chemotherapy; tumour specialists"}
    - {labels: "Neurology", asks: "migraines and seizures; brain and nerve disorders; the epilepsy clinic"}
    - {labels: "Maternity; Obstetrics", asks: "I'm having a baby; antenatal care; the labour ward"}
    - {labels: "Ophthalmology", asks: "cataract surgery; my vision is blurred; eye clinic"}
    - {labels: "Radiology; Imaging", asks: "get an X-ray; where is the MRI; a CT scan"}
    - {labels: "Gastroenterology", asks: "stomach and bowel trouble; book a colonoscopy; digestive specialist"}
    - {labels: "Ear, Nose and Throat; ENT", asks: "have my tonsils out; chronic sinus trouble; ringing and hearing loss"}
    - {labels: "Psychiatry", asks: "treatment for depression; mental illness; help with bipolar disorder"}

patient-information:
  heading: "Patients and visitors; Patient portal"
  role: link
  entries:
    - {labels: "Book an Appointment", asks: "see a doctor next week; schedule a consultation; get a slot at the clinic"}
    - {labels: "Test Results", asks: "is my bloodwork back; what did the lab find; see my biopsy outcome"}
    - {labels: "Prescription Refills", asks: "I'm running out of tablets; renew my medication; order more inhalers"}
    - {labels: "Visiting Hours", asks: "when can I see my mother on the ward; times for relatives; how late may guests stay"}
    - {labels: "Billing and Insurance", asks: "pay for my treatment; is my plan accepted; question about a charge"}
    - {labels: "Find a Doctor", asks: "search for a physician; directory of consultants; a specialist who speaks Spanish"}
    - {labels: "Medical Records", asks: "get a copy of my chart; send my history to another clinic; request my full file"}
    - {labels: "Preparing for Surgery", asks: "can I eat before my operation; what to bring for the procedure; pre-op instructions"}
    - {labels: "Parking and Directions", asks: "how do I get there; where to leave the car; which bus stops nearby"}
    - {labels: "Clinical Trials", asks: "join a research study; try an experimental drug; volunteer for new therapies"}
    - {labels: "Emergency Care", asks: "I need help right now; where is A&E; urgent treatment for a serious injury"}

city-services:
  heading: "Resident services; City hall"
  role: link
  entries:
    - {labels: "Bins and Recycling; Trash collection", asks: "which day is garbage picked up; my rubbish was missed; dispose of an old mattress"}
    - {labels: "Parking Permits", asks: "leave my car on my own street; a resident's badge; visitor vouchers for the zone"}
    - {labels: "Pay a Fine; Citations", asks: "I got a parking ticket; settle a penalty notice; clear a traffic violation"}
    - {labels: "Report a Pothole", asks: "the road is damaged; a hole in the asphalt; get my street resurfaced"}
    - {labels: "Building Permits; Planning", asks: "approval for an extension; may I add a garage; permission to renovate"}
    - {labels: "Property Tax; Council Tax", asks: "the annual levy on my house; my home's assessed band; pay local rates"}
    - {labels: "Births, Deaths and Marriages", asks: "get a wedding licence; register my newborn; copy of a vital record"}
    - {labels: "Voting and Elections", asks: "where is my polling station; get on the electoral roll; request a postal ballot"}
    - {labels: "Parks and Recreation", asks: "book a football pitch; find a playground; public pool times"}
    - {labels: "Council Meetings", asks: "agendas and minutes; speak at a public session; what councillors decided"}
    - {labels: "Noise Complaints", asks: "my neighbours party all night; a dog barks nonstop; loud music next door"}
    - {labels: "Business Licences", asks: "open a food truck; permission to trade; register my new shop"}

national-government:
  heading: "Government services; Topics"
  role: link
  entries:
    - {labels: "Passports", asks: "renew my travel document; mine expires before my holiday; the booklet I need to go abroad"}
    - {labels: "Visas and Immigration", asks: "move here from another country; get a work permit; apply for residency"}
    - {labels: "Driving Licences", asks: "book a road test; learner's permit; replace my driver card"}
    - {labels: "Income Tax", asks: "file my annual return; claim a rebate on earnings; self-assessment"}
    - {labels: "Unemployment Benefits", asks: "I lost my job; money while seeking work; support after being laid off"}
    - {labels: "State Pension", asks: "when can I retire; payments in old age; my retirement forecast"}
    - {labels: "Childcare Support", asks: "help with nursery costs; subsidised daycare; funded hours for my toddler"}
    - {labels: "Jury Service", asks: "I've been summoned to court to serve; defer sitting on a trial; duties of a juror"}
    - {labels: "Veterans", asks: "support after the army; services for former soldiers; ex-military assistance"}
    - {labels: "Patents and Trademarks", asks: "protect my invention; register a brand name; intellectual property"}
    - {labels: "Disaster Assistance", asks: "my home was flooded; aid after a hurricane; emergency relief funds"}

bank-products:
  heading: "Personal banking; Products"
  role: link
  entries:
    - {labels: "Current Accounts; Checking", asks: "an everyday account; somewhere for my salary to go; day-to-day spending with a debit card"}
    - {labels: "Savings Accounts", asks: "earn interest with easy access; put money aside; a rainy-day pot"}
    - {labels: "Mortgages; Home loans", asks: "borrow to buy a house; refinance my property; first-time buyer rates"}
    - {labels: "Credit Cards", asks: "plastic with cashback; a balance transfer offer; revolving limit with air miles"}
    - {labels: "Car Finance; Auto loans", asks: "borrow for a vehicle; monthly payments on a new SUV; fund a used hatchback"}
    - {labels: "Investments", asks: "buy shares and funds; open a brokerage account; build a portfolio"}
    - {labels: "Retirement; Pensions", asks: "save for old age; open an IRA; income when I stop working"}
    - {labels: "Travel Money; Foreign currency", asks: "get euros for my trip; exchange rates; order holiday cash"}
    - {labels: "Student Loans", asks: "borrow for college; finance my tuition; fund a master's degree"}
    - {labels: "Business Banking", asks: "an account for my company; services for my shop; I'm starting a firm"}
    - {labels: "Life Insurance", asks: "protect my family if I die; a payout for dependants; term cover"}

online-banking-tasks:
  heading: "Manage your account; Online banking"
  role: link
  entries:
    - {labels: "Statements", asks: "download last month's PDF; official record for my landlord; yearly account documents"}
    - {labels: "Transfer Between Accounts", asks: "move money to my savings; shift funds from one of my pots to another; top up checking from my other balance"}
    - {labels: "Pay a Bill", asks: "settle the electricity; send what I owe the phone company; pay my water supplier"}
    - {labels: "Send Money Abroad", asks: "wire funds to family overseas; an international remittance; pay someone in India"}
    - {labels: "Freeze Card", asks: "I can't find my wallet; block spending temporarily; lock my debit card"}
    - {labels: "Dispute a Transaction", asks: "I don't recognise this charge; start a chargeback; a shop billed me twice"}
    - {labels: "View or Change PIN", asks: "I forgot my four digits; new code for the cash machine; the number I type at the till"}
    - {labels: "Deposit a Cheque", asks: "photograph a check to pay it in; bank a paper payment; mobile deposit"}
    - {labels: "Overdraft", asks: "let me go below zero; a buffer until payday; raise my negative limit"}
    - {labels: "Find a Branch or ATM", asks: "nearest cash machine; talk to a teller in person; where can I withdraw notes"}
    - {labels: "Spending Insights", asks: "where does my money go; breakdown by category; how much I spent eating out"}

airline-site:
  heading: "Travel information; Fly with us"
  role: link
  entries:
    - {labels: "Book a Flight", asks: "buy a ticket to Madrid; search fares; I want to fly in June"}
    - {labels: "Online Check-in", asks: "get my boarding pass; confirm I'm on tomorrow's plane; skip the airport desk"}
    - {labels: "Flight Status", asks: "is it on time; has the plane landed; live arrivals"}
    - {labels: "Baggage Allowance", asks: "how heavy can my suitcase be; cabin bag size; number of pieces I can bring"}
    - {labels: "Delayed or Lost Baggage", asks: "my suitcase never arrived; trace missing luggage; nothing came on the carousel"}
    - {labels: "Change or Cancel a Booking", asks: "move my trip a day later; I can't travel any more; switch to an earlier flight"}
    - {labels: "Frequent Flyer Programme", asks: "earn miles; my elite tier; redeem loyalty points"}
    - {labels: "Special Assistance", asks: "I need a wheelchair at the airport; help for a blind passenger; flying with a disability"}
    - {labels: "Unaccompanied Minors", asks: "my child is flying alone; escort for a ten-year-old; kids without a parent"}
    - {labels: "Restricted Items", asks: "can I bring a lithium battery; rules on liquids; what's banned on board"}
    - {labels: "Delay Compensation", asks: "we landed five hours late and I want money; claim under passenger rights; payout for disruption"}
    - {labels: "In-flight Entertainment", asks: "which films are showing; things to watch on board; seatback music and games"}

restaurant-site:
  heading: "Restaurant; Welcome"
  role: link
  entries:
    - {labels: "Menu", asks: "what dishes do you serve; see the food and prices; what's for dinner"}
    - {labels: "Reservations; Book a table", asks: "dinner for four at eight; hold us a spot on Friday; make sure we get seated"}
    - {labels: "Order Online; Takeaway", asks: "have food brought to my home; get it to go; a meal for pickup"}
    - {labels: "Opening Hours", asks: "are you open on Mondays; when does the kitchen close; what time can we come"}
    - {labels: "Find Us", asks: "what's the address; directions; where are you located"}
    - {labels: "Private Dining", asks: "hire a room for a party; host our rehearsal dinner there; exclusive use of the venue"}
    - {labels: "Catering", asks: "food for an event at our office; cook at my wedding venue; off-site buffet"}
    - {labels: "Wine List", asks: "what bottles do you have; see the reds and whites; browse the cellar"}
    - {labels: "Allergen Information", asks: "which dishes contain nuts; is anything safe for coeliacs; check for sesame"}
    - {labels: "Gift Vouchers", asks: "treat a friend to a meal; buy a dinner as a present; prepaid certificate"}
    - {labels: "Our Story", asks: "who is the chef; how the place began; background of the owners"}

restaurant-dishes:
  heading: "Menu; Order food"
  role: button
  entries:
    - {labels: "Double Cheeseburger", asks: "beef patties in a bun; a quarter pounder; the classic diner sandwich with melted cheddar"}
    - {labels: "Spaghetti Carbonara", asks: "pasta with bacon and egg; creamy Roman noodles; the Italian main"}
    - {labels: "Fish and Chips", asks: "battered cod; the British seaside classic; fried haddock with potatoes"}
    - {labels: "Chicken Tikka Masala", asks: "a curry; the Indian dish; spiced poultry in sauce with rice"}
    - {labels: "Salmon Nigiri", asks: "some sushi; raw fish on rice; the Japanese option"}
    - {labels: "Greek Salad", asks: "feta and olives; something light with cucumber; cold fresh vegetables"}
    - {labels: "Pork Tacos", asks: "the Mexican dish; filled tortillas; carnitas with salsa"}
    - {labels: "French Onion Soup", asks: "a hot bowl of broth; a starter to eat with a spoon; the one topped with gruyère toast"}
    - {labels: "Buttermilk Pancakes", asks: "a stack with maple syrup; sweet breakfast; hotcakes"}
    - {labels: "Tiramisu", asks: "the coffee dessert; mascarpone and ladyfingers; an Italian pudding"}
    - {labels: "Fresh Lemonade", asks: "a cold drink; something citrus to sip; I'm thirsty"}

real-estate-site:
  heading: "Property; Buy, rent and sell"
  role: link
  entries:
    - {labels: "Homes for Sale", asks: "I want to buy a house; properties on the market; listings to purchase"}
    - {labels: "To Rent; Rentals", asks: "lease an apartment; a flat by the month; I'm looking to be a tenant"}
    - {labels: "Free Valuation", asks: "what is my house worth; estimate my sale price; get an appraisal"}
    - {labels: "Mortgage Calculator", asks: "work out monthly repayments; how much can I borrow; cost at five percent over thirty years"}
    - {labels: "Sold Prices", asks: "what did next door go for; past transactions on my street; recent closing figures"}
    - {labels: "Find an Agent", asks: "a realtor near me; someone to represent me; compare local brokers"}
    - {labels: "Commercial Property", asks: "office space; a warehouse for my firm; retail units"}
    - {labels: "Neighbourhood Guides", asks: "what's the area like; schools and crime nearby; best districts to live in"}
    - {labels: "Open Houses", asks: "homes I can walk through on Sunday; drop-in viewings; tour without an appointment"}
    - {labels: "Landlord Services", asks: "let out my flat; have someone manage my tenants; rent collection"}
    - {labels: "Auctions", asks: "bid on a repossession; lots going under the hammer; foreclosure bidding"}

property-listings:
  heading: "Search results; Available properties"
  role: link
  entries:
    - {labels: "Studio flat above the metro, 28 m²", asks: "a tiny place near the underground; one room for a commuter; compact city pad"}
    - {labels: "4-bed detached house with garden, near schools", asks: "a family home; room for three kids and a yard; somewhere close to the children's classes"}
    - {labels: "Penthouse with roof terrace", asks: "the top-floor luxury apartment; skyline views; high-rise living with outdoor space"}
    - {labels: "Thatched cottage in quiet village", asks: "a quaint rural home; old-world countryside charm; the one with a straw roof"}
    - {labels: "Beachfront villa with pool", asks: "live by the sea; steps from the sand; a coastal holiday house"}
    - {labels: "Retirement bungalow, over-60s", asks: "single storey for my elderly mother; senior living; no stairs for a pensioner"}
    - {labels: "Building plot, 0.5 acres", asks: "empty land; construct my own home; a vacant lot"}
    - {labels: "Fixer-upper terrace, needs full renovation", asks: "a project house; run-down and cheap; something to do up"}
    - {labels: "Room in student house, bills included", asks: "share with other undergraduates; lodging for the university year; live with housemates"}
    - {labels: "Working farm with stables", asks: "keep horses; agricultural holding; barns and pasture"}
    - {labels: "Converted warehouse loft", asks: "industrial style; exposed brick and beams; a former factory"}

job-listings:
  heading: "Open positions; Jobs"
  role: link
  entries:
    - {labels: "Senior Backend Engineer", asks: "a programming job; build server APIs; role for an experienced coder"}
    - {labels: "Registered Nurse, Night Shift", asks: "care for patients; hospital ward work; clinical post after dark"}
    - {labels: "HGV Driver; Truck Driver", asks: "haul freight; a job behind the wheel of a lorry; long-distance deliveries"}
    - {labels: "Staff Accountant", asks: "bookkeeping role; prepare ledgers and month-end; for someone with a CPA"}
    - {labels: "Primary School Teacher", asks: "work with children in a classroom; teach reading and sums; an education post"}
    - {labels: "Line Cook", asks: "kitchen work; prepare meals in a restaurant; a junior chef position"}
    - {labels: "Product Designer (UX)", asks: "make wireframes and prototypes; shape app interfaces; a job using Figma"}
    - {labels: "Account Executive", asks: "a sales role; close deals on commission; win new clients"}
    - {labels: "Warehouse Associate", asks: "picking and packing; forklift work; sort stock in a depot"}
    - {labels: "Legal Counsel", asks: "in-house lawyer; review contracts; an attorney opening"}
    - {labels: "Electrician", asks: "wiring work; a trade installing circuits; fit sockets and fuse boards"}
    - {labels: "Summer Intern", asks: "a placement for a student; work experience over the long vacation; temporary role before I graduate"}

job-site-tools:
  heading: "For job seekers; Career tools"
  role: link
  entries:
    - {labels: "Search Jobs", asks: "find vacancies near me; see who's hiring; browse openings"}
    - {labels: "Résumé Builder; CV maker", asks: "write up my work history; a template for my experience; create a curriculum vitae"}
    - {labels: "Salary Guide", asks: "what do nurses earn; am I underpaid; typical pay for a role"}
    - {labels: "Company Reviews", asks: "what's it like to work there; employee opinions; ratings of employers"}
    - {labels: "Interview Tips", asks: "prepare for tough questions; how to impress the hiring panel; practise my answers"}
    - {labels: "Job Alerts", asks: "email me new openings; be told when a match appears; notifications for fresh vacancies"}
    - {labels: "My Applications", asks: "have they replied yet; track roles I went for; status of what I submitted"}
    - {labels: "Cover Letter Examples", asks: "how to write a note to go with my CV; sample motivation statements; introduce myself in writing"}
    - {labels: "Skills Tests", asks: "prove my Excel ability; take an assessment; earn a proficiency badge"}
    - {labels: "Post a Job", asks: "I'm hiring; advertise a vacancy; recruit staff"}

public-library:
  heading: "Library services; Using the library"
  role: link
  entries:
    - {labels: "Search the Catalogue", asks: "do you have this title; look up an author; check if a novel is on the shelf"}
    - {labels: "Renew Loans", asks: "keep my books longer; extend the due date; I haven't finished reading yet"}
    - {labels: "Get a Library Card", asks: "become a member; how do I join; sign up to borrow"}
    - {labels: "E-books and Audiobooks", asks: "borrow on my tablet; listen to a novel; digital lending"}
    - {labels: "Reserve a Study Room", asks: "a private space for group work; book somewhere to revise; a quiet place to meet"}
    - {labels: "Printing and Computers", asks: "use a public PC; make photocopies; get online there"}
    - {labels: "Story Time", asks: "activities for toddlers; read-aloud sessions; bring my preschooler to something"}
    - {labels: "Local History and Genealogy", asks: "trace my ancestors; old town photographs; census archives"}
    - {labels: "Interlibrary Loan", asks: "get a book from another system; borrow something you don't own; have it sent from a different city"}
    - {labels: "Overdue Fines", asks: "I returned it late; what do I owe; pay penalty charges"}

public-transport:
  heading: "Getting around; Transit"
  role: link
  entries:
    - {labels: "Journey Planner", asks: "how do I get from here to the stadium; best route across town; work out my connections"}
    - {labels: "Timetables", asks: "when is the last train; scheduled departures; how often buses run on Sunday"}
    - {labels: "Fares", asks: "how much is a single; ticket prices; cost of crossing two zones"}
    - {labels: "Service Alerts", asks: "any delays today; is my line suspended; engineering works"}
    - {labels: "Network Map", asks: "a diagram of all lines; see the whole metro; picture of stations and interchanges"}
    - {labels: "Top Up Your Card", asks: "add credit to my pass; reload my balance; put money on the smartcard"}
    - {labels: "Lost Property", asks: "I left my coat on the tram; recover a forgotten phone; items handed in"}
    - {labels: "Bikes on Board", asks: "can I take my bicycle; rules for cyclists; folding cycle policy"}
    - {labels: "Park and Ride", asks: "leave my car and take the bus; station car parks; drive part of the way"}
    - {labels: "Accessibility", asks: "which stations have lifts; travel with a wheelchair; step-free routes"}

energy-supplier:
  heading: "Your energy; Gas and electricity"
  role: link
  entries:
    - {labels: "Submit a Meter Reading", asks: "send in the numbers on the dial; report this month's figure; avoid an estimated bill"}
    - {labels: "Report a Power Cut", asks: "the lights are out; blackout on our street; no electricity"}
    - {labels: "Smell Gas?", asks: "I think there's a leak; rotten egg odour by the cooker; hissing pipe emergency"}
    - {labels: "Compare Tariffs", asks: "find a cheaper rate; fixed or variable; switch price plan"}
    - {labels: "Help Paying Your Bill", asks: "I can't afford it; I'm in arrears; hardship support"}
    - {labels: "Solar Panels", asks: "generate my own power; sell back to the grid; rooftop photovoltaics"}
    - {labels: "EV Charging", asks: "plug in my car at home; install a wallbox; power for an electric vehicle"}
    - {labels: "Boiler Repair", asks: "no hot water; the heating has broken; send someone to fix the furnace"}
    - {labels: "Energy-Saving Tips", asks: "use less electricity; cut my consumption; make the house efficient"}
    - {labels: "Moving House", asks: "I'm changing address; close the account at my old place; start supply in a new home"}

investor-relations:
  heading: "About the company; Investors"
  role: link
  entries:
    - {labels: "Quarterly Results", asks: "latest earnings; how did the third quarter go; the three-month figures"}
    - {labels: "Annual Report", asks: "the full-year review; yearly 10-K; last year's audited accounts"}
    - {labels: "Share Price", asks: "what's the stock trading at; ticker chart; current quote"}
    - {labels: "Dividends", asks: "payouts to shareholders; when is the next distribution; yield per share"}
    - {labels: "Board of Directors", asks: "who oversees management; the chair and non-executives; governing members"}
    - {labels: "Shareholder Meeting; AGM", asks: "vote my proxy; when do owners gather; resolutions on the ballot"}
    - {labels: "Sustainability", asks: "carbon footprint; environmental and social performance; the ESG disclosures"}
    - {labels: "Press Contacts", asks: "I'm a journalist; media enquiries; reach the communications team"}
    - {labels: "Our History", asks: "when was it founded; company timeline; how the business began"}
    - {labels: "Suppliers", asks: "sell our goods to you; become a vendor; procurement requirements"}

school-parents:
  heading: "For parents; Our school"
  role: link
  entries:
    - {labels: "Report an Absence", asks: "my son is ill today; she won't be in class; call in sick for my child"}
    - {labels: "Lunch Menus", asks: "what's served in the canteen; this week's meals; cafeteria food"}
    - {labels: "Uniform", asks: "what must pupils wear; buy a blazer; dress code"}
    - {labels: "School Buses", asks: "how will she get there; pickup stops and routes; pupil transport"}
    - {labels: "Grades and Reports", asks: "how is my child doing; see marks; end-of-term results"}
    - {labels: "After-School Clubs", asks: "extracurricular activities; chess and drama; things to do when lessons end"}
    - {labels: "Enrolment", asks: "get a place for my daughter; register a new pupil; join in September"}
    - {labels: "Term Dates", asks: "when are the holidays; first day back; half-term break"}
    - {labels: "Special Educational Needs", asks: "support for dyslexia; help for an autistic pupil; individual learning plans"}
    - {labels: "Parent-Teacher Conferences", asks: "meet his tutor; book a slot at parents' evening; talk with staff face to face"}
