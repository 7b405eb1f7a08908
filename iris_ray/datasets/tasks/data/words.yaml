# Word lists for invented pages, all model-written. Entries are separated by semicolons. In one, [a|b] is a or b,
# {1-9} is a number, {name} is an entry of that list, and "shown = said = said" gives other ways to ask for it.
first: >-
  Alice; Bob; Carla; Dmitri; Elena; Farid; Grace; Hiro; Ines; Jamal; Kate; Liam; Maya; Noah; Olga; Priya; Quinn; Rosa;
  Sam; Tariq; Uma; Victor; Wei; Ximena; Yusuf; Zoe; Aaron; Bianca; Chen; Daniel; Emma; Felix; Gita; Hannah; Ivan; Julia;
  Kofi; Laura; Marco; Nadia; Oscar; Paula; Rahul; Sofia; Tom; Vera; Will; Yuki; Amir; Beth; Colin; Dana; Erik; Fatima;
  George; Helen; Isaac; John; Karen; Lucas; Mary; Nina; Owen; Peter; Rachel; Steve; Tina; José; Zoë; Björn; Michael;
  Sarah; David; Jessica; James; Linda; Robert; Ashley; Kevin; Megan; Brian; Chloe; Diego; Aisha; Mei; Lars; Anika
last: >-
  Wong; Smith; Garcia; Petrov; Okafor; Tanaka; Müller; Rossi; Patel; Kim; Nguyen; Johnson; Silva; Cohen; Haddad; Larsen;
  Novak; O'Brien; Dubois; Kowalski; Singh; Lopez; Anderson; Baker; Clark; Davis; Evans; Fischer; Gupta; Hughes; Ito;
  Jensen; Khan; Lee; Martin; Nielsen; Ortiz; Perez; Reed; Sato; Turner; Vargas; Walker; Yilmaz; Zhang; Adeyemi; Brooks;
  Costa; Diaz; Eriksson; Foster; Gomez; Hall; Ivanova; Jones; Kaplan; Lindqvist; Moreau; Nakamura; Owens; Park; Ramos;
  Schmidt; Thompson; Usman; Vogel; Williams; Young; Ziegler; McAllister; Bennett; Castillo; Fitzgerald; Harper; Mendez
person: "{first} {last}"
domain: example.com; example.org; mail.example; acme.test; shop.example; corp.example
email: "{first}.{last}@{domain}; {first}@{domain}; {last}{1-99}@{domain}"
handle: "{first}_{last}; {first}{10-99}; {last}{1-9}; {brand}fan"
phone: "555-01{10-99}; +1 202 555 01{10-99}; (415) 555-01{10-99}; 07700 900{100-999}"
street: "{1-980} [Oak|Maple|High|Station|Mill|Church|Park|Harbour|King|Elm|Cedar|Lake] [Street|Road|Avenue|Lane|St|Drive]"
city: >-
  London; Paris; Berlin; Madrid; Rome; Lisbon; Oslo; Vienna; Prague; Dublin; Boston; Chicago; Denver; Seattle; Austin;
  Toronto; Sydney; Tokyo; Seoul; Mumbai; Cairo; Nairobi; Lima; São Paulo; New York; San Francisco; Singapore; Zürich;
  Amsterdam; Warsaw; Athens; Miami; Portland; Atlanta; Osaka; Auckland; Helsinki; Manchester; Lyon; Hamburg
country: >-
  France; Germany; Spain; Italy; Canada; Japan; Brazil; India; Kenya; Norway; Mexico; Australia; Poland; Portugal; Egypt;
  United States; United Kingdom; Netherlands; Sweden; Chile; China; Ireland; Austria; New Zealand
brand: >-
  Acme; Northwind; Globex; Initech; Contoso; Zenith; Nimbus; Vertex; Lumen; Orion; Kestrel; Halcyon; Bluepeak; Redwood;
  Solace; Tandem; Quanta; Everly; Novara; Brightline; Fjord; Cobalt; Meridian; Pioneer; Aster; Juniper; Keystone; Vela
company: "{brand} [Inc.|Ltd|LLC|Corp|Labs|Group|Studio|Systems|Foods|Logistics|GmbH]; {last} & {last}; {brand}"
colour: red; blue; green; black; white; grey; yellow; pink; navy; brown; orange; purple; beige; silver
quality: >-
  Classic; Wireless; Slim; Organic; Vintage; Compact; Deluxe; Leather; Cotton; Steel; Bamboo; Portable; Premium; Smart;
  Waterproof; Foldable; Mini; Large; Black; White; Blue; Red; Green; Grey; Striped; Recycled; Ceramic; Wool; Travel; Kids'
ware: >-
  Backpack; Headphones; Desk Lamp; Office Chair; Water Bottle; Running Shoes; T-Shirt; Hoodie; Keyboard; Mouse; Monitor;
  Coffee Mug; Notebook; Wallet; Sunglasses; Watch; Speaker; Kettle; Toaster; Blender; Yoga Mat; Tent; Jacket; Jeans; Scarf;
  Sofa; Bookshelf; Pillow; Frying Pan; Camera; Tripod; Charger; Phone Case; Umbrella; Suitcase; Helmet; Drill; Candle;
  Sneakers; Dress; Handbag; Tablet; Laptop; Printer; Router; Rug; Mirror; Teapot; Boots; Cap; Gloves; Earbuds; Vase
product: "{quality} {ware}; {brand} {ware}; {brand} {quality} {ware}; {ware} [Pro|Max|Lite|Plus|XL|II]"
synonym_ware: >-
  Sofa = couch; Sneakers = trainers; Backpack = rucksack; Laptop = notebook computer; Smartphone = mobile phone = phone;
  Sweater = jumper = pullover; Trousers = pants; Flashlight = torch; Refrigerator = fridge; Television = TV; Bicycle = bike;
  Eyeglasses = glasses = spectacles; Rug = carpet; Stroller = pushchair; Wristwatch = watch; Suitcase = luggage;
  Frying Pan = skillet; Perfume = fragrance; Vacuum Cleaner = hoover; Raincoat = waterproof jacket; Duvet = comforter;
  Wardrobe = closet; Faucet = tap; Trash Can = bin; Swimsuit = bathing suit; Monitor = screen; Curtains = drapes
dish: >-
  Margherita Pizza; Pepperoni Pizza; Caesar Salad; Greek Salad; Pad Thai; Chicken Curry; Beef Burger; Veggie Burger;
  Tomato Soup; Miso Soup; Fish Tacos; Lasagne; Mushroom Risotto; Cheesecake; Apple Pie; Iced Latte; Green Tea; Falafel Wrap
subject: >-
  budget; roadmap; onboarding; security; marketing; hiring; website; payroll; migration; launch; training; audit; design;
  sales; support; backup; pricing; inventory; compliance; analytics; mobile app; partnership; travel; branding; billing
document: report; plan; review; proposal; summary; notes; checklist; contract; slides; forecast; policy; agenda; draft
file: >-
  {subject}-{document}.[pdf|docx|xlsx|csv|pptx|txt]; {document}_{2019-2026}.[pdf|xlsx|zip]; IMG_{1000-9999}.[jpg|png];
  Q{1-4} {document}.[pdf|xlsx]; {document}_v{1-6}.[docx|pdf]
project: "{subject} [redesign|revamp|rollout|cleanup|pilot|upgrade|portal|dashboard]; Project {brand}; {brand} {subject}"
chore: >-
  [Fix|Review|Update|Write|Test|Send|Prepare|Approve] the {subject} {document}; Call {first}; Book a room in {city};
  Buy [milk|stamps|groceries|printer paper|flowers]; [Water the plants|Pay the rent|Renew passport|Walk the dog|Do laundry]
mail_subject: >-
  [Re: |Fwd: ||]{subject} {document}; Your {brand} [receipt|order has shipped|subscription|statement]; Trip to {city};
  [Lunch|Meeting|Call|Dinner|Interview] on {weekday}?; Invitation: {subject} workshop; Question about {subject};
  [Password reset|Welcome aboard|Happy birthday!|Weekly digest|Payment overdue|Holiday photos|Server maintenance]
problem: >-
  [Login|Checkout|Search|Upload|Export|Sync|Printing|Sign-up|The calendar|Video] [fails|is slow|crashes|hangs|times out]
  [on mobile|in Safari|after the update|for new users|at night|with large files]
headline: >-
  [How to|Why you should|Five ways to|When not to] [grow|clean|choose|paint|repair|store|photograph|sell] [tomatoes|a
  bicycle|old furniture|your laptop|a kitchen|winter tyres|houseplants|a guitar]; A weekend in {city}; What we learned about
  {subject}; {brand} [buys|sues|joins|overtakes] {brand}; {city} [opens a new library|bans scooters|floods again|wins the
  cup]; The future of {subject}; An interview with {person}
remark: >-
  Thanks, this helped a lot.; I disagree with the second point.; Does it work offline?; Great write-up!; Same problem here.;
  Any update on this?; Arrived late but works well.; Could you share the source?; Too expensive for what it is.;
  Looks good to me.; Please see the attached file.; Let me know what you think.; Can we move it to {weekday}?
blurb: >-
  Lorem ipsum dolor sit amet, consectetur adipiscing elit.; Free delivery on orders over ${20-99}.; Last updated {2-50}
  minutes ago; Trusted by {2-90},000 customers worldwide.; Some quick example text to build on the title.; All rights
  reserved.; Showing 1 to 10 of {11-400} entries; Fields marked * are required.; Everything you need, in one place.;
  Welcome back, {first}!; © {2015-2026} {company}; Made with care in {city}; {2-99} results; Changes apply immediately.
job: >-
  Accountant; Software Engineer; Designer; Sales Manager; Nurse; Data Analyst; Product Manager; Recruiter; Support Agent;
  Architect; Teacher; Marketing Lead; Electrician; Office Manager; Chef; Legal Counsel; Intern; Technical Writer; Driver
course: "[Intro to|Advanced|Practical|Applied] [Python|Statistics|Spanish|Photography|Biology|Drawing|Finance|SQL|Piano]"
song: "[Midnight|Golden|Electric|Quiet|Broken|Summer|Paper|Distant] [River|Hearts|Road|Sky|Dreams|Rain|City|Fire]"
host: "[web|db|api|cache|worker|mail|build]-[prod|staging|dev|eu|us]-0{1-4}"
module: >-
  json; csv; logging; sockets; threads; Buffer; Stream; Router; Parser; Scheduler; Modal; Tooltip; Carousel; Dropdown;
  Array; String; HashMap; Request; Response; Session; Cache; Timer; Client; Server; Logger; Queue; Matrix; Canvas; Path
function: "[get|set|read|write|parse|load|create|remove|find|is][Item|File|Value|Header|Node|Config|User|Line|Path|Empty]()"
weekday: Monday = Mon; Tuesday = Tue; Wednesday = Wed; Thursday = Thu; Friday = Fri; Saturday = Sat; Sunday = Sun
month: January; February; March; April; May; June; July; August; September; October; November; December
time: "{6-22}:[00|15|30|45]"
code: "[AB|XR|KT|MX|QZ|TP|HD|SL]-{1000-9999}"
query: "{ware}; {quality} {ware}; {dish}; {city}; {subject} {document}; {person}; {module}; {job} jobs"

# What rows and sections are called.
order_status: Shipped; Pending; Delivered; Processing; Cancelled = canceled; Returned; On hold
invoice_status: Paid; Overdue = late; Draft; Void; Sent
user_status: Active; Suspended; Invited; Offline
stock_status: In stock; Out of stock = sold out; Low stock = running low; Discontinued
priority: High; Low; Medium; Urgent
badge: Sale; New; Best seller; -{10-60}%; Limited; Hot
plan: Free; Basic; Starter; Standard; Pro = professional; Team; Business; Premium; Enterprise; Ultimate; Personal; Gold
panel: >-
  Sales; Revenue = income; Visitors; Recent orders = latest orders; Traffic sources; To do list = tasks; Direct chat = chat;
  Calendar; Top products = best sellers; New members; Browser usage; Server load; Monthly recap; Bounce rate; Open tickets;
  Area chart; Donut chart; Bar chart; Line chart; Weather; Activity feed; Conversion rate; Expenses = spending; Storage;
  User registrations = sign-ups; Transactions; Goals; Invoices; Page views; World map; Earnings; Subscribers; Downloads
dialog: >-
  Edit profile; Cookie preferences = cookie; Add a new card = new card; Newsletter; Share document = sharing; New event;
  Invite teammates = invitation; Change password; Upload files = upload; Live chat = chat; Filters; Delivery options
form: >-
  Profile; Change password = password; Notifications; Billing details = billing; Privacy; Social links; Company information
  = company; Language and region = language; Email preferences; Appearance; Shipping; API access; Working hours
address: Billing address = billing = invoice address; Shipping address = shipping = delivery address; Return address = returns
party: >-
  Applicant; Emergency contact; Spouse; Parent or guardian = guardian = parent; Sender; Recipient = receiver; Referee;
  Employer; Landlord; Cardholder; Witness; Main driver; Doctor = physician
entrance: Sign in = login = sign-in = returning customer; Create an account = registration = sign-up = new customer
leg: Departure = outbound trip; Return = trip back; Pick-up = collection; Drop-off; Stopover = layover
measure: Price = cost; Year; Mileage; Bedrooms; Weight; Age; Rating; Floor area = area; Salary = pay; Duration = length
question: >-
  Do you smoke? = smoking; Are you over 18? = being over 18 = being an adult; Do you have any allergies? = allergies;
  Have you visited us before? = earlier visits; Do you need a visa? = the visa; Would you recommend us? = recommending;
  Do you own a car? = car ownership = having a car; May we contact you? = being contacted; Do you have pets? = pets;
  Is this a gift? = the gift; Do you need parking? = parking; Are you a student? = being a student; Add insurance? = insurance
aspect: Delivery speed = delivery; Customer service = support; Value for money = price; Cleanliness; Food = meals; Packaging
department: Women = ladies; Men; Kids = children; Baby = infants = babies
setting: >-
  Dark mode = the dark theme; Two-factor authentication = 2FA = two-step verification; Autoplay; Location access = location;
  Weekly summary = the weekly digest; Read receipts; Automatic updates = auto-update; Public profile; Sounds; Wi-Fi = wifi;
  Bluetooth; Marketing emails = promotional mail; Analytics cookies; Spell check = spelling; Backups; Beta features
account_item: >-
  Name; Email address = email; Phone number = phone = mobile number; Home address; Birthday = date of birth; Username;
  Payment method = card; Time zone = timezone; Language; Profile photo = avatar = picture; Recovery code; API key
alert: >-
  Comments; Mentions; New followers; Order updates = my orders; Promotions = offers = deals; Security alerts = security;
  Reminders; Product news; Direct messages = DMs; Price drops; Invitations = invites

# Headings that say nothing about what lies under them.
section: >-
  Main; Main navigation; Primary; Menu; Toolbar; Top bar; Quick links; More; Overview; General;
  Dashboard; Navigation; Actions; Options; Explore; Resources; Tools; Welcome; Details; Site; Content; {brand}; {company};
  {headline}; {project}; {product}; {person}
landmark: navigation; navigation; navigation; header; header; footer; footer; sidebar; dialog
button_colour: blue; blue; blue; green; red; orange; purple; teal; yellow
class_words: toggle; action; trigger; header; toolbar; cta; ghost; tool; navbar; dropdown; topbar; circle; soft; {brand}
placeholder: Enter {}; Your {}; Type here; Required; Optional; Enter your {}; Please enter {}
stray: >-
  {brand}; {brand} logo; {headline}; {headline}; {product}; {person}; {company}; {city}; {email}; {1-12}; {2015-2026};
  {file}; {function}; {month} {2019-2026}; {course}; {job}; #{subject}; ¶; here; {phone}

# Lists whose entries differ in a sign, a digit, a letter's case or a script. A slot's alternatives are the twins.
twins:
  - "{drink} <1.5|15|0.5|5|1|1.25|0.15|150> [l|L|litre]"
  - "{drink} <330 ml|33 ml|3.3 l|330 g|6 × 330 ml|4 × 330 ml>"
  - "[Milk|Yoghurt|Cream|Discount|Interest|Cocoa] <1.5%|15%|0.5%|5%|3%|3.5%|35%>"
  - "[|Learn |Jobs in |Docs for ]<C|C#|C++|F#|F|C--|Objective-C|J|J#>"
  - "<+|-|×|÷|=|%|±|√|.|^|*|/>"
  - "[|x |a |price ]<≤|≥|=|≠|==|!=|≈>[ 5| 0| 100| y]"
  - "<«|»|‹|›|←|→|↑|↓|…>"
  - "<$|€|£|¥|₹|₩>[10|25|50|100|500]"
  - "[Blood type |Grade |]<A+|A-|A|B+|B-|B|AB+|AB-|O+|O->"
  - "[UTC|GMT]<+1|-1|+10|-10|+5|-5|+5:30|+3|-3|+3:30>"
  - "<-5|5|+5.5|-15|15|0.5|-0.5|50>[ °C| °F| dB|%|]"
  - "[v|Version |Release |Python |Firmware ]<1.2|1.12|12|1.2.1|2.1|1.21|1.1.2|2.10|2.1.0>"
  - "[10|100|500|16] <MB|Mb|mB|GB|Gb|kB|KB|TB>"
  - "[5|20|300] <mW|MW|mV|MV|mA|mAh|kW|kWh>"
  - "<us|US|it|IT|who|WHO|Polish|polish|May|may>"
  - "<userId|userid|user_id|UserID|user-id|USER_ID|user.id|_userId>"
  - "[ls |grep |tar |git log |]<-r|-R|-v|-V|-a|-A|--a|-p|-P>"
  - "<.env|env|.env.local|env/|$ENV|env()|@env|#env>"
  - "<1/2|1.2|12|1/4|1.4|3/4|3/8|1-2|1:2>[ in| inch| cup|]"
  - "[Screw |Bolt |]<M3×10|M3×16|M4×10|M4×16|M5×10|M10×30|M3×100>"
  - "[Size |]<S|XS|XXS|M|L|XL|XXL|2XL|M/L>"
  - "[Key of |Chord |]<A|A♭|A♯|Am|A7|B|B♭|Bm|F♯|F♯m>"
  - "[Ctrl|Alt|⌘]<+S|+Shift+S|+Z|+Shift+Z|++|+-|+/|+.>"
  - "<★|★★|★★★|★★★★|★★★★★>"
  - "<👍|👎|❤️|😂|🎉|😢|🔥|👀|✅|❌>"
  - "<:)|:(|;)|:D|:P|:/|:o>"
  - "<東京|京都|大阪|北京|南京|東北|上海|海口>"
  - "<保存|删除|取消|确定|搜索|登录|注册|下一页|上一页>"
  - "<ログイン|ログアウト|カート|ホーム|ヘルプ|けんさく>"
  - "<서울|부산|저장|삭제|취소|확인|검색>"
  - "<Войти|Выйти|Найти|Сохранить|Отмена|Удалить|Далее|Назад>"
  - "<حفظ|حذف|بحث|إلغاء|دخول|خروج>"
  - "<שמור|מחק|חפש|בטל|הבא>"
  - "<खोजें|सहेजें|हटाएं|भेजें|खोलें>"
  - "<ค้นหา|บันทึก|ยกเลิก|ตกลง|ถัดไป>"
  - "<α|β|γ|δ|Δ|σ|Σ|μ|π|Ω|ω>"
  - "<resume|résumé|cote|côte|côté|pate|pâte|pâté|schon|schön>"
  - "[Room |Seat |Gate |Flat ]<12A|12B|21A|1A|12|2A|121|A12>"
  - "<1:00|10:00|1:30|11:00|11:30|10:30|1:10>[ AM| PM|]"
  - "<1,000|100|10,000|1.00|10.00|100,000|1,001>[ points| units| km|]"
drink: Water; Sparkling water; Cola; Orange juice; Lemonade; Olive oil; Iced tea; Apple juice
size: "[250 g|500 g|1 kg|2 kg]; [64 GB|128 GB|256 GB|512 GB|1 TB]; [13|14|15.6|16|24|27] inch; [2|4|6|12|24]-pack; size {36-46}"

# Titles of cards that leave it to the picture to say what is on offer. {n} counts the cards.
blank_title: >-
  Item {n}; Product {n}; Photo {n}; Design no. {n}; Sticker; Art print; Fancy product; Sample item; {brand} {code};
  IMG_{1000-9999}.jpg; Gift card; {brand} collection; Untitled; Lot {100-999}; Product name
blank_alt: Product image; thumbnail; ...; image; Card image cap; photo
